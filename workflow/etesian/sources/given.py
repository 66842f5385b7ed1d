"""What a node's settings name, ready for its reader."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from etesian.config.base import Node
from etesian.config.definitions import code_named
from etesian.data.field import Source
from etesian.data.forecast import ForecastField
from etesian.planning.user_files import user_paths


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
    reader, paths = settings.reader, user_paths(settings)
    return code_named(reader)(paths[0], settings) if reader and paths else None
