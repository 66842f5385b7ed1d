"""A study's settings, and the definition of each kind, method and source. Imports nothing heavy."""
