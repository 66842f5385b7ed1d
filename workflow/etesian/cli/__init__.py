"""The `etesian` command."""

from etesian.cli.commands import main

__all__ = ["main"]
