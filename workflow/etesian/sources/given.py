"""What a node's settings name, ready for its reader."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from etesian.config.base import Node
from etesian.config.definitions import code_named
from etesian.data.field import Source
from etesian.data.forecast import ForecastField
from etesian.planning.user_files import user_files


@dataclass(frozen=True)
class Given:
    files: Mapping[str, list[str]] = field(default_factory=dict)
    """The user's, by the key that names them."""
    downloads: list[str] = field(default_factory=list)
    fields: Mapping[str, Source] = field(default_factory=dict)
    scratch: Path | None = None
    """For a reading of which nothing lasts: where to unpack archives. The files' states are then not taken."""
    forecasts: Mapping[str, ForecastField] = field(default_factory=dict)


def content_of(settings: Node) -> Any:
    """What the user's file holds, for a method that reads one."""
    paths = [
        path
        for key, own in user_files(settings).items()
        for path in own
        if key.split(".")[0] in (*settings.reads, "names")
    ]
    return code_named(settings.reader)(paths[0], settings) if settings.reader and paths else None
