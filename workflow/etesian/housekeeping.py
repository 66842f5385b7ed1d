"""What lies in `resources/`, and the removal of what the user picks."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from fnmatch import fnmatchcase
from pathlib import Path

from etesian.atomic import exclusively, remove
from etesian.errors import StudyError, suggest
from etesian.study.downloads import ROOT as DOWNLOADS
from etesian.study.inputs import size_of
from etesian.study.jobs import manifest_parts
from etesian.study.plan import FIELDS, Plan
from etesian.study.sizes import readable

_SCRATCH = {"unpacked": "members of zip archives", "checkpoints": "unfinished training"}


@dataclass(frozen=True)
class Item:
    name: str
    about: str
    paths: list[Path]
    """The first is removed first, and dates the item."""


def _field(manifest: Path, present: set[Path]) -> Item:
    try:
        record = json.loads(manifest.read_text())
        parts = [FIELDS / part for part in manifest_parts(record)]
    except (ValueError, KeyError):
        return Item(manifest.stem, "a damaged field", [manifest])
    years = [piece.name[:4] for piece in parts[1:]]
    facts = [
        record.get("label", "a field"),
        record.get("source"),
        "{:,} steps × {:,} sites".format(*record["shape"]) if "shape" in record else None,
        f"{years[0]}–{years[-1]}" if years else f"read in place from {record['in_place']['path']}",
    ]
    return Item(manifest.stem, ", ".join(filter(None, facts)), [manifest, *(own for own in parts if own in present)])


def items() -> list[Item]:
    present = {*FIELDS.glob("*.npz"), *FIELDS.glob("*/*.zarr")}
    found = [_field(manifest, present) for manifest in sorted(FIELDS.glob("*.json"), key=os.path.getmtime)]
    unnamed = sorted(present - {path for item in found for path in item.paths})
    for path in sorted(DOWNLOADS.glob("*/[!.]*")):
        years = sorted(piece.name[:4] for piece in path.glob("[0-9]*.nc"))
        span = f", {years[0]}–{years[-1]}" if years else ""
        found.append(Item(path.name, f"{path.parent.name} download{span}", [path]))
    if leftovers := unnamed + sorted(FIELDS.glob("*/.*.partial")) + sorted(FIELDS.glob(".*.partial")):
        found.append(Item("leftovers", "pieces of unfinished or damaged fields", leftovers))
    scratch = {FIELDS.parent / name: about for name, about in _SCRATCH.items()}
    return found + [Item(path.name, about, [path]) for path, about in scratch.items() if any(path.glob("*"))]


def _total(paths: set[Path]) -> str:
    return readable(sum(map(size_of, paths)))


def listing(plans: Sequence[Plan]) -> Iterator[str]:
    found = items()
    if not found:
        yield f"Nothing is stored in {FIELDS.parent.resolve()}."
        return
    used = {
        plan.study.name: {Path(job.target) for job in plan.jobs("fields")}
        | {own for pieces in plan.downloads.values() for piece in pieces for own in (piece.path, piece.path.parent)}
        for plan in plans
    }
    width = max(len(item.name) for item in found)
    for item in found:
        users = [study for study, paths in used.items() if item.paths[0] in paths]
        use = f"; used by {', '.join(users)}" if users else "; unused" * bool(plans)
        written = date.fromtimestamp(item.paths[0].stat().st_mtime)
        yield f"{item.name:{width}}  {_total(set(item.paths)):>8}  {written}  {item.about}{use}"
    yield f"{_total({path for item in found for path in item.paths})} in all. Fields can share pieces."


def remove_items(patterns: Sequence[str]) -> str:
    """Pieces that another field needs stay."""
    found = items()
    for pattern in patterns:
        if not any(fnmatchcase(item.name, pattern) for item in found):
            raise StudyError(f"nothing stored is named '{pattern}'; {suggest(pattern, [item.name for item in found])}")
    picked = [item for item in found if any(fnmatchcase(item.name, pattern) for pattern in patterns)]
    kept = {path for item in found if item not in picked for path in item.paths}
    doomed = list(dict.fromkeys(path for item in picked for path in item.paths if path not in kept))
    freed = _total(set(doomed))
    for path in doomed:
        is_piece = path.parent.parent == FIELDS
        with exclusively(path.parent if is_piece else path):
            remove(path)
            if is_piece:
                with suppress(OSError):
                    path.parent.rmdir()
    return f"Removed {', '.join(item.name for item in picked)}: {freed}."
