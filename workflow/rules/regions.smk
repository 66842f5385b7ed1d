"""Groups of sites."""

writes("regions", "regions.csv", "regions.nc", "provenance.json")
