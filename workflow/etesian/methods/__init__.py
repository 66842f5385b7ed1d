"""The mathematics: arrays in, arrays out. Knows no file, config or Snakemake."""


class UnfitInput(ValueError):
    """The data cannot give what was asked. Says why, and what to change."""
