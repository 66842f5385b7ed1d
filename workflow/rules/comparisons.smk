"""Climate models against a reference."""

writes("comparisons", "classes.csv", "bias.csv", "ranking.csv", "legend.nc", "provenance.json")
