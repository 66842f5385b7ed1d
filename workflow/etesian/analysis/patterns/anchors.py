"""What patterns take their numbers and names from."""

from collections.abc import Mapping
from typing import Any, NamedTuple


class Anchors(NamedTuple):
    match: Any
    """A `SavedModel`, or None."""
    maps: Mapping[str, Any]
    """A `SingleMap` for each name that has one."""
