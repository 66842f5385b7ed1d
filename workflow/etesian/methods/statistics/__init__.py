"""Counts, tests and scores."""
