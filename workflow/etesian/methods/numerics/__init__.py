"""Threads, compiled kernels and filters."""
