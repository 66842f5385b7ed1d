"""From a finished figure to its files."""
