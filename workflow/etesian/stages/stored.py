"""Results of the analysis in their folders, and back."""

import json
from collections.abc import Callable, Mapping
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import xarray as xr

from etesian.analysis.result import Result
from etesian.config.base import Inputs
from etesian.config.definitions import code_named
from etesian.config.kinds import KINDS
from etesian.config.loading import load_node
from etesian.config.scenarios import PROBLEM, RUN
from etesian.planning.identity import digest
from etesian.planning.jobs import Job
from etesian.planning.logic import stage_logic
from etesian.planning.places import STEPS
from etesian.storage import event_store
from etesian.storage.field_store import open_field
from etesian.storage.pieces import Pieces
from etesian.storage.result_files import files_in, read_csv, read_netcdf, write_files
from etesian.support.lazy import LazyMapping

Places = Mapping[str, Mapping[str, str]]
"""Where fields and results lie, by kind and name."""


def write_result(result: Result, folder: Path) -> None:
    write_files(folder, result.tables, result.datasets)
    if record := getattr(result, "record", None):
        event_store.store_index(folder, record)


def pieces_of(job: Job) -> Pieces:
    """A composite shares its folder of results with its patterns, but not this one."""
    name = job.target if job.stage in KINDS else [job.target, job.stage]
    return Pieces(STEPS / digest(name), [stage_logic(*job.modules()), version("numpy")])


def missing_runs(reasons: Mapping[str, str]) -> dict[str, xr.Dataset]:
    """As if their jobs had found them broken."""
    return {run: xr.Dataset(attrs={PROBLEM: reason}) for run, reason in reasons.items()}


def _places_of(folder: Path, listed: Places, preferred: Places) -> Places:
    """Other nodes lie beside it, wherever the study's folder is now. A job's own choice of a field's store wins."""
    study = folder.absolute().parents[1]
    places = {kind: {name: str(study / kind / name) for name in listed[kind]} for kind in listed if kind in KINDS}
    fields = listed.get("fields", {})
    stores = {name: preferred.get("fields", {}).get(name, str(study.parents[1] / fields[name])) for name in fields}
    return places | {"fields": stores}


def open_node(kind: str, folder: Path, preferred: Places | None = None) -> Result:
    """Files and inputs are opened on use."""
    provenance = json.loads((folder / "provenance.json").read_bytes())
    has_record = (folder / event_store.FILE).exists()
    return code_named(KINDS[kind].result)(
        load_node(kind, folder.name, provenance["settings"]),
        files_in(folder, ".csv", read_csv),
        files_in(folder, ".nc", read_netcdf, but="model"),
        *([event_store.read_record(folder)] if has_record else []),
        inputs=opened(_places_of(folder, provenance["inputs"], preferred or {}), preferred),
    )


def opened(places: Places, preferred: Places | None = None) -> Inputs:
    def opener(kind: str, path: str) -> Callable[[], Any]:
        if kind == "fields":
            return partial(open_field, Path(path))
        if kind == RUN:
            return partial(read_netcdf, Path(path, "run.nc"))
        return partial(open_node, kind, Path(path), preferred or places)

    return {
        kind: LazyMapping({name: opener(kind, path) for name, path in paths.items()}) for kind, paths in places.items()
    }
