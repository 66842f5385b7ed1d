"""The user's own files: where they are, and whether they have changed."""

import glob
import os
from urllib.parse import urlsplit

from etesian.config.base import Node
from etesian.config.fields import BaseField, FilesField, is_url
from etesian.errors import StudyError
from etesian.planning.identity import digest
from etesian.planning.states import State, states_of

PROCESSING = {"hours", "daily", "every", "total", "lowpass", "rolling", "terms", "losses", "tilt", "azimuth"}
PROCESSING |= {"turbine", "hub_height", "smoothing", "cut_out"}
"""The settings of a field that a paper must name."""


def find_files(pattern: str, years: range | None = None) -> list[str]:
    """The files that a path, glob or `{year}` template names. Each of `years` must be there."""
    pattern = os.path.expanduser(pattern)
    if "{year}" in pattern and years:
        return [path for year in years for path in find_files(pattern.replace("{year}", str(year)))]
    if os.path.exists(pattern):
        found = [pattern]
    else:
        found = sorted(glob.glob(pattern.replace("{year}", "[0-9]" * 4), recursive=True))
    if not found:
        raise StudyError(f"no file matches {pattern}; relative paths start in {os.getcwd()}")
    return [os.path.normpath(path) for path in found]


def user_files(node: Node) -> dict[str, list[str]]:
    """The local files behind each of a node's keys."""
    years = node.years if isinstance(node, BaseField) else None
    files: dict[str, list[str]] = {}
    for key, pattern in node.file_patterns():
        if not (is_url(pattern) and isinstance(node, FilesField)):
            try:
                files.setdefault(key, []).extend(find_files(pattern, years))
            except StudyError as error:
                raise StudyError(f"{key}: {error}") from None
    return files


def user_paths(node: Node) -> list[str]:
    return [path for paths in user_files(node).values() for path in paths]


def named(paths: list[str]) -> str:
    return paths[0] if len(paths) == 1 else f"{paths[0]} or another of {len(paths)} files"


def files_state(*nodes: Node) -> State:
    """Of all their files. One digest, because thousands of paths would not fit on a command line."""
    states = {
        f"{key}{place or ''}": list(states_of(paths).values())
        for place, node in enumerate(nodes)
        for key, paths in user_files(node).items()
    }
    digests = {key: [state.digest for state in found] for key, found in states.items()}
    return State(digest(digests) if digests else "", sum(state.size for found in states.values() for state in found))


def without_secrets(url: str) -> str:
    """A URL's password or query might be one."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rsplit('@', 1)[-1]}{parts.path}"


def origin_of(field: BaseField) -> dict[str, str]:
    """Its `source`, its `variable`, its `processing`, and its `files` or the fields that it is made from."""
    paths = user_paths(field)
    local = paths if len(paths) <= 3 else [f"{paths[0]} to {paths[-1]} ({len(paths)} files)"]
    remote = [without_secrets(pattern) for _, pattern in field.file_patterns() if is_url(pattern)]
    variable, level = getattr(field, "variable", None) or "", getattr(field, "level", None)
    return {
        "source": field.source,
        "variable": variable if level is None else f"{variable} at {level:g}",
        "processing": "; ".join(f"{key}: {value}" for key, value in field.choices().items() if key in PROCESSING),
        "files": ", ".join([*(name for _, _, name in field.references()), *local, *remote]),
    }
