"""Where Etesian writes, below the working directory."""

from pathlib import Path

RESULTS = Path("results")
RESOURCES = Path("resources")
DOWNLOADS = RESOURCES / "downloads"
FIELDS = RESOURCES / "fields"
UNPACKED = RESOURCES / "unpacked"
CHECKPOINTS = RESOURCES / "checkpoints"
STEPS = RESOURCES / "steps"
"""What a job has worked out for each part of its input, such as a forecast's start, and can use again."""
RETIRED = RESOURCES / "retired"
"""Results that their study no longer asks for."""
MEMORY = Path(".snakemake/etesian")
"""Notes that only save time."""
