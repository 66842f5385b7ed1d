"""The user's files that patterns take their numbers and names from."""

from pathlib import Path
from typing import Any

from etesian.analysis.patterns.anchors import Anchors
from etesian.planning.user_files import user_files
from etesian.sources.gridded.single_map import read_map
from etesian.stages.models import open_model


def read_anchors(path: str, settings: Any) -> Anchors:
    files = {key: paths[0] for key, paths in user_files(settings).items()}
    maps = {
        name: read_map(files[key], anchor.variable)
        for name, anchor in settings.names.items()
        if (key := f"names.{name}") in files
    }
    return Anchors(open_model(Path(files["match"])) if "match" in files else None, maps)
