"""Starts and runs jobs: locally, on a cluster, or from the cache."""
