"""Starts and runs jobs: locally, on a cluster, or from the cache."""

ADDRESS = "ETESIAN_FORKSERVER"
"""The variable that tells a job where the fork server listens."""
