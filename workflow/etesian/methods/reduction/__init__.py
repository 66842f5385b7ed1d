"""Many values of a step become a few."""
