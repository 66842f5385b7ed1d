"""Describe each time step by a few numbers, or by all of its prepared values."""

import logging
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from etesian.errors import StudyError
from etesian.methods import UnfitInput
from etesian.methods.eof import leading_modes, modes_by_eofs
from etesian.methods.preparation import spread
from etesian.results import grid_suffixes, on_sites, write_csv, write_netcdf
from etesian.stages.preparing import IN_MEMORY_VALUES, Prepared, cycle_columns, prepare, shared_steps
from etesian.store import open_field
from etesian.study.features import RawFeatures, SammonFeatures
from etesian.study.jobs import Job
from etesian.times import DAY

log = logging.getLogger(__name__)
MAPPED_IN_FULL = 500


@dataclass(frozen=True)
class Part:
    """One field's share of the features."""

    scores: np.ndarray
    explained: np.ndarray
    components: np.ndarray | None = None
    attrs: dict[str, Any] = field(default_factory=dict)


def _raw(prepared: Prepared) -> Part:
    rows, columns = prepared.blocks.shape
    if rows * columns > IN_MEMORY_VALUES:
        raise UnfitInput(f"{rows:,} steps of {columns:,} sites pass 1 GB; use method eof, or a stride")
    return Part(np.concatenate([load() for load in prepared.blocks.loaders], axis=1), np.ones(1))


def _by_eofs(prepared: Prepared, node: Any, name: str) -> Part:
    if isinstance(node, SammonFeatures):
        modes = leading_modes(prepared.blocks, fraction=1 if prepared.kept.sum() <= MAPPED_IN_FULL else node.variance)
    else:
        modes = (modes_by_eofs if node.engine == "eofs" else leading_modes)(prepared.blocks, *node.size(name))
    log.info(f"{len(modes.variance)} modes explain {modes.explained.sum():.1%} of '{name}'")
    residual = (prepared.squares - (modes.scores**2).sum(axis=1)).max()
    return Part(modes.scores, modes.explained, modes.components.astype(np.float32), {"largest_residual": residual})


def _divisor(node: Any, scores: np.ndarray, sites: int) -> float:
    if node.balance and len(node.fields) > 1:
        return float(np.sqrt(scores.var(axis=0, ddof=1, dtype=float).sum())) or 1
    # Distances on a Sammon map are RMS differences, and so do not depend on the number of sites.
    return np.sqrt(sites) if isinstance(node, SammonFeatures) else 1


def _mapped(dataset: xr.Dataset, node: SammonFeatures, out: Path) -> xr.Dataset:
    from etesian.methods.sammon import fit_sammon, shepard_pairs

    samples = dataset["scores"].values
    found = fit_sammon(samples, node.max_samples)
    stress = {"stress": found.stress, "landmark_stress": found.landmark_stress, "landmarks": len(found.map.counts)}
    log.info(f"the map's stress is {found.stress:.4f}")
    write_csv({key: [value] for key, value in stress.items()}, out / "stress.csv")
    write_csv(shepard_pairs(samples, found.embedding), out / "shepard.csv")
    variables = {
        "scores": (("time", "feature"), found.embedding),
        "landmarks": (("landmark", "input"), found.map.landmarks),
        "places": (("landmark", "feature"), found.map.places),
        "counts": ("landmark", found.map.counts),
    }
    dataset = dataset.rename(feature="input", scores="inputs").assign(variables)
    return dataset.assign_coords(feature=["x", "y"]).assign_attrs(stress)


def run(job: Job, out: Path) -> None:
    node = job.node()
    fields = {name: open_field(job.input("fields", name)) for name in node.fields}
    times, readers = shared_steps(node, fields)
    columns = cycle_columns(node, times, (times.seconds[0], times.seconds[-1]), times.step < DAY)
    suffixes = grid_suffixes({name: own.sites for name, own in fields.items()})
    model, parts, divisors = {}, {}, []
    for name, own in fields.items():
        prepared = prepare(name, readers.pop(name), node, columns)
        try:
            part = parts[name] = _raw(prepared) if isinstance(node, RawFeatures) else _by_eofs(prepared, node, name)
        except UnfitInput as error:
            raise StudyError(f"field '{name}': {error}") from None
        for key, values, dims, attrs in (
            ("eof", part.components, [f"mode_{name}"], part.attrs),
            ("removed", prepared.preparation.coefficients, ["regressor"], {"units": own.meta.units}),
            ("factor", prepared.preparation.factor, [], {}),
        ):
            if values is not None:
                model[f"{key}_{name}"] = on_sites(
                    prepared.on_all_sites(values), own.sites, dims, suffixes[name], **attrs
                )
        divisors.append(np.full(part.scores.shape[1], _divisor(node, part.scores, prepared.kept.sum())))
        del prepared
    scores = np.hstack([part.scores for part in parts.values()])
    divisor = np.concatenate(divisors) if node.rescale == "none" else spread(scores, node.rescale)
    shift = scores.min(axis=0) if node.rescale == "minmax" else np.zeros(len(divisor))
    scores -= shift
    scores /= divisor
    labels = [f"{name}_{number + 1}" for name, part in parts.items() for number in range(part.scores.shape[1])]
    latitude = np.nan_to_num(fields[node.fields[0]].sites.lat).mean()
    dataset = xr.Dataset(
        {
            "scores": (("time", "feature"), scores),
            "score_shift": ("feature", shift),
            "score_divisor": ("feature", divisor),
        }
        | model,
        {"time": times.coordinate(), "feature": labels},
        {"settings": node.model_dump_json(), "fields": " ".join(fields), "latitude": latitude},
    )
    write_netcdf(_mapped(dataset, node, out) if isinstance(node, SammonFeatures) else dataset, out / "features.nc")
    rows = [(name, mode, share) for name, part in parts.items() for mode, share in enumerate(part.explained, 1)]
    variance = pd.DataFrame(rows, columns=["field", "mode", "explained"])
    write_csv(variance.assign(cumulative=variance.groupby("field").explained.cumsum()), out / "variance.csv")
