"""Classifications, and their composites in a job of their own."""

BEHAVIOUR = ["persistence.csv", "transitions.csv", "monthly.csv", "yearly.csv", "trends.csv"]

writes("patterns", "patterns.nc", "labels.csv", "quality.csv", "provenance.json", *BEHAVIOUR)
writes("composites", "composites.nc", "explained.csv")
