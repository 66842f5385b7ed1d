"""Config files as YAML: their limits, and the numbers that Snakemake's reading of them gets wrong."""

import argparse
import re
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import yaml

from etesian.errors import StudyError, leaving_on_error

MAX_BYTES = 2_000_000
MAX_VALUES = 200_000
"""Counted with every alias written out."""
MAX_DEPTH = 30
_OTHER_BASE = re.compile(r"[-+]?0[\d_]+|.*:.*")
"""YAML 1.1 reads 060 as octal, and 12:30 in base 60."""


class _StudyLoader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict:
        """YAML lets a repeated key replace the first, which would silently drop a node."""
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                if key.value in seen:
                    raise yaml.YAMLError(f"'{key.value}' is given twice (line {key.start_mark.line + 1})")
                seen.add(key.value)
        return super().construct_mapping(node, deep)

    def construct_number(self, node: yaml.ScalarNode) -> Any:
        """Text, where YAML would change the base. The schema then reads 060 as 60, or keeps it as a name."""
        if _OTHER_BASE.fullmatch(node.value):
            return node.value
        return yaml.SafeLoader.yaml_constructors[node.tag](self, node)


_StudyLoader.add_constructor("tag:yaml.org,2002:int", _StudyLoader.construct_number)
_StudyLoader.add_constructor("tag:yaml.org,2002:float", _StudyLoader.construct_number)


def _check_size(text: bytes) -> None:
    """Measures what the document would grow to, from its events, before anything is built."""
    anchored: dict[str | None, tuple[int, int]] = {}
    starts: list[tuple[str | None, int]] = []
    deepest = [0]
    values = 0
    for event in yaml.parse(text, yaml.SafeLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            starts.append((event.anchor, values))
            deepest.append(len(starts))
            anchored[event.anchor] = (MAX_VALUES, 0)  # until it is closed, an alias to it would never end
            values += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            (anchor, values_before), reached = starts.pop(), deepest.pop()
            anchored[anchor] = (values - values_before, reached - len(starts))
            deepest[-1] = max(deepest[-1], reached)
        elif isinstance(event, yaml.AliasEvent):
            size, depth = anchored.get(event.anchor, (1, 0))
            values += size
            deepest[-1] = max(deepest[-1], len(starts) + depth)
        elif isinstance(event, yaml.ScalarEvent):
            values += 1
        if values > MAX_VALUES:
            raise ValueError(f"it has over {MAX_VALUES:,} values once its aliases are written out; use fewer")
        if deepest[-1] > MAX_DEPTH:
            raise ValueError(f"it is nested more than {MAX_DEPTH} levels deep; check its brackets and aliases")


def read_config(path: Path) -> dict:
    try:
        with path.open("rb") as file:
            text = file.read(MAX_BYTES + 1)
        if len(text) > MAX_BYTES:
            raise ValueError(f"it is larger than {MAX_BYTES / 1e6:g} MB; give the study's YAML file")
        _check_size(text)
        config = yaml.load(text, _StudyLoader)
    except (OSError, ValueError, yaml.YAMLError) as error:
        raise StudyError(f"{path} cannot be read as a study: {error}") from None
    if not isinstance(config, dict):
        raise StudyError(f"{path} holds no study; it needs keys such as name and fields")
    return config


def _corrected(merged: Any, misread: Any, typed: Any) -> Any:
    """`merged`, with what was typed wherever it still holds one file's misread value."""
    if misread == typed:
        return merged
    if isinstance(merged, Mapping) and isinstance(misread, dict) and len(misread) == len(typed):
        typed_keys = dict(zip(misread, typed, strict=True))
        return {
            typed_keys.get(key, key): _corrected(value, misread[key], typed[typed_keys[key]])
            if key in misread
            else value
            for key, value in merged.items()
        }
    return typed if merged == misread else merged


def as_typed(config: Mapping, files: Iterable[str | Path]) -> Mapping:
    """Snakemake's config, which it has merged from these files and the command line, with numbers as typed."""
    for path in reversed(list(map(Path, files))):
        typed = read_config(path)
        if re.search(rb"\b0\d|\d:\d", text := path.read_bytes()):
            config = _corrected(config, yaml.safe_load(text), typed)
    return config


def checked(path: str) -> str:
    """For a Snakefile's `configfile:`. Snakemake would write out any number of aliases."""
    with leaving_on_error():
        read_config(Path(path))
    return path


def check_command_line() -> None:
    """For the default profile, which alone is read before Snakemake loads what `--configfile` names."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--configfile", "--configfiles", nargs="*", default=[])
    for path in parser.parse_known_args(sys.argv[1:])[0].configfile:
        checked(path)
