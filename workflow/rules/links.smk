"""Patterns against events, and the ranking of all links."""

writes("links", "table.csv", "maps.nc", "skill.csv", "folds.csv", "steps.csv", "probabilities.csv", "provenance.json")
writes("leaderboard", "leaderboard.csv", "differences.csv", "separation.csv")
