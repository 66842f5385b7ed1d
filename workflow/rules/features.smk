"""A few numbers that describe each time step."""

writes("features", "features.nc", "variance.csv", "provenance.json")
