"""Thresholds, spells and extremes."""
