"""Thresholds, and the values beyond them."""

writes("events", "threshold.nc", "monthly.csv", "record.npz", "provenance.json")
