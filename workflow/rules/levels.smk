"""Return levels."""

writes("levels", "levels.csv", "levels.nc", "provenance.json")
