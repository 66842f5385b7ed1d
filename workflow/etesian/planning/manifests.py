"""A field's manifest: the small file that names its pieces."""

import json
from pathlib import Path

from etesian.errors import StudyError


def whole_manifest(path: Path) -> dict | None:
    """None if it is absent, or no manifest."""
    try:
        manifest = json.loads(path.read_bytes())
    except FileNotFoundError, ValueError:
        return None
    is_manifest = isinstance(manifest, dict) and {"format", "meta", "index"} <= set(manifest)
    return manifest if is_manifest else None


def read_manifest(path: Path) -> dict:
    if (manifest := whole_manifest(path)) is None:
        raise StudyError(f"the field store {path} was damaged or removed; run again to rebuild it")
    return manifest


def manifest_parts(manifest: dict) -> list[str]:
    """What a field's manifest needs beside it: its index and its pieces."""
    return [manifest["index"], *(piece["path"] for piece in manifest.get("pieces", []))]
