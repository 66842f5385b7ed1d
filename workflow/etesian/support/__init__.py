"""Atomic files and progress messages, which any layer may use."""
