"""Patterns set against events."""
