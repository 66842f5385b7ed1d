"""What Etesian has stored in `resources/`, and the removal of what the user picks.

Users keep their own data in `resources/` too. So a file counts as Etesian's only if a digest that Etesian made stands
in its path, and its name or content is what Etesian writes there.
"""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from fnmatch import fnmatchcase
from pathlib import Path

from etesian.errors import StudyError, suggest
from etesian.planning.downloads import PIECE
from etesian.planning.job_types import OUTPUTS
from etesian.planning.manifests import manifest_parts, whole_manifest
from etesian.planning.open_data import START_FILE
from etesian.planning.outputs import written_by
from etesian.planning.places import CHECKPOINTS, DOWNLOADS, FIELDS, RESOURCES, RETIRED, STEPS, UNPACKED
from etesian.planning.plan import Plan
from etesian.planning.sizes import readable
from etesian.planning.states import size_of
from etesian.planning.user_files import user_paths
from etesian.support.atomic import exclusively, remove, remove_if_empty

_DIGEST = "[0-9a-f]{16}"
_YEAR = rf"-?\d{{1,4}}-{_DIGEST}\.zarr"
_PARTIAL = r"\..+\.[0-9a-f]{8}\.partial"
_DOWNLOADED = rf"{PIECE.pattern}|\d{{4}}_[\w-]+\.preliminary|\.{_DIGEST}\.parts|{_PARTIAL}"


@dataclass(frozen=True)
class Item:
    name: str
    about: str
    paths: list[Path]
    """The first is removed first, and dates the item."""


def _named(folder: Path, *patterns: str) -> list[Path]:
    """The paths below a folder whose names match the patterns, one for each level. Links are the user's."""
    found = [folder]
    for pattern in patterns:
        below = (path for parent in found if parent.is_dir() for path in parent.iterdir())
        found = [path for path in below if re.fullmatch(pattern, path.name) and not path.is_symlink()]
    return sorted(found)


def _field(path: Path, manifest: dict, present: set[Path]) -> Item:
    parts = [FIELDS / part for part in manifest_parts(manifest)]
    years = [piece.name[:4] for piece in parts[1:]]
    facts = [
        manifest.get("label", "a field"),
        manifest.get("source"),
        "{:,} steps × {:,} sites".format(*manifest["shape"]) if "shape" in manifest else None,
        f"{years[0]}–{years[-1]}" if years else f"read in place from {manifest['in_place']['path']}",
    ]
    return Item(path.stem, ", ".join(filter(None, facts)), [path, *(part for part in parts if part in present)])


def _fields() -> Iterator[Item]:
    present = {*_named(FIELDS, rf"{_DIGEST}\.npz"), *_named(FIELDS, _DIGEST, _YEAR)}
    unnamed = set(present)
    for path in sorted(_named(FIELDS, rf"{_DIGEST}\.json"), key=os.path.getmtime):
        if manifest := whole_manifest(path):
            yield (item := _field(path, manifest, present))
            unnamed -= set(item.paths)
        elif path.with_suffix(".npz") in present:
            unnamed.add(path)
    if leftovers := sorted(unnamed) + _named(FIELDS, _DIGEST, _PARTIAL) + _named(FIELDS, _PARTIAL):
        yield Item("leftovers", "pieces of unfinished or damaged fields", leftovers)


def _downloads() -> Iterator[Item]:
    for folder in _named(DOWNLOADS, "cds|zarr", rf".*-{_DIGEST}"):
        if files := _named(folder, _DOWNLOADED):
            years = [file.name[:4] for file in files if file.suffix == ".nc"]
            span = f", {years[0]}–{years[-1]}" if years else ""
            yield Item(folder.name, f"{folder.parent.name} download{span}", files)
    for folder in _named(DOWNLOADS, "ecmwf", rf".*-{_DIGEST}"):
        if files := _named(folder, rf"{START_FILE}|\.{START_FILE}\.parts|{_PARTIAL}"):
            yield Item(folder.name, f"{len(files)} starts of ECMWF's open data, which ECMWF does not keep", files)
    yield from (Item(file.name, "web download", [file]) for file in _named(DOWNLOADS, "web", rf"{_DIGEST}-.*"))


def _retired() -> list[Path]:
    folders = [(folder, stage) for stage in OUTPUTS for folder in RETIRED.rglob(f"{stage}-*/")]
    return [file for folder, stage in folders for file in reversed(written_by(folder, stage))]


def items() -> list[Item]:
    others = [
        Item(UNPACKED.name, "members of zip archives", _named(UNPACKED, f"{_DIGEST}|{_PARTIAL}")),
        Item(CHECKPOINTS.name, "unfinished training", _named(CHECKPOINTS, _DIGEST)),
        Item(STEPS.name, "work that spares later runs time", _named(STEPS, _DIGEST)),
        Item(RETIRED.name, "results of earlier settings and of removed nodes", _retired()),
    ]
    return [*_fields(), *_downloads(), *(item for item in others if item.paths)]


def _total(paths: set[Path]) -> str:
    return readable(sum(map(size_of, paths)))


def listing(plans: Sequence[Plan]) -> Iterator[str]:
    found = items()
    if not found:
        yield f"Nothing is stored in {RESOURCES.resolve()}."
        return
    used = {
        plan.study.name: {Path(job.target) for job in plan.jobs("fields")}
        | {piece.path for pieces in plan.downloads.values() for piece in pieces}
        | _inputs_among(found, [plan])
        for plan in plans
    }
    width = max(len(item.name) for item in found)
    for item in found:
        users = [study for study, paths in used.items() if paths.intersection(item.paths)]
        use = f"; used by {', '.join(users)}" if users else "; unused" if plans else ""
        written = date.fromtimestamp(item.paths[0].stat().st_mtime)
        yield f"{item.name:{width}}  {_total(set(item.paths)):>8}  {written}  {item.about}{use}"
    yield f"{_total({path for item in found for path in item.paths})} in all. Fields can share pieces."


def _inputs_among(found: list[Item], plans: Sequence[Plan]) -> set[Path]:
    """What a study names as its own input, and so could not make again."""
    inputs = {Path(path).resolve() for plan in plans for node in plan.study.nodes.values() for path in user_paths(node)}
    holding = inputs.union(*(path.parents for path in inputs))
    return {path for item in found for path in item.paths if path.resolve() in holding}


def remove_items(patterns: Sequence[str], plans: Sequence[Plan] = ()) -> str:
    """Pieces that another field needs stay, and so do the inputs of the studies given."""
    found = items()
    for pattern in patterns:
        if not any(fnmatchcase(item.name, pattern) for item in found):
            raise StudyError(f"nothing stored is named '{pattern}'; {suggest(pattern, [item.name for item in found])}")
    picked = [item for item in found if any(fnmatchcase(item.name, pattern) for pattern in patterns)]
    kept = {path for item in found if item not in picked for path in item.paths} | _inputs_among(found, plans)
    doomed = list(dict.fromkeys(path for item in picked for path in item.paths if path not in kept))
    freed = _total(set(doomed))
    for path in doomed:
        is_piece = path.parent.parent == FIELDS
        with exclusively(path.parent if is_piece else path):
            remove(path)
        remove_if_empty(path.parent, up_to=RESOURCES)
    return f"Removed {', '.join(item.name for item in picked)}: {freed}."
