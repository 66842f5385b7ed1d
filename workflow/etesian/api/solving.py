"""Run one node's analysis in this process."""

import shutil
from collections.abc import Mapping
from typing import Any

from etesian.analysis.running import Workspace, analyse
from etesian.api import room
from etesian.api.calls import Call, as_name, plain
from etesian.api.results import Result
from etesian.config.loading import load_node
from etesian.errors import StudyError, naming
from etesian.sources.given import content_of
from etesian.storage.pieces import Pieces


def checked(kind: str, name: str, keywords: Mapping[str, Any]) -> Any:
    if name != as_name(name) or name in ("", "time"):
        raise StudyError(
            f"{name!r} cannot name a result; use up to 72 letters, digits, '_', '-' and '.', but not 'time'"
        )
    return load_node(kind, name, plain(keywords))


def solved_as[R: Result](result: type[R], name: str, settings: Any, call: Call, given: Any = None) -> R:
    """`given` stands in for the content of the file that the settings name."""
    scratch = room.new_folder() if settings.definition.needs_workspace else None
    try:
        with naming(f"{result.kind}.{name}"):
            workspace = Workspace(name, room.keep_blocks, scratch, Pieces(scratch / "steps").get) if scratch else None
            content = analyse(settings, call.inputs, workspace, content_of(settings) if given is None else given)
    finally:
        if scratch:
            shutil.rmtree(scratch, ignore_errors=True)
    return result(name, content, call.is_synthetic)


def solved[R: Result](result: type[R], name: str, keywords: Mapping[str, Any], call: Call) -> R:
    return solved_as(result, name, checked(result.kind, name, keywords), call)
