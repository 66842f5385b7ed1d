"""One field from another."""

writes("forecasts", "forecast.nc", "steps.csv", "provenance.json")
