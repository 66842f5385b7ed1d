"""Describe each time step by a few numbers, or by all of its prepared values."""

import logging
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from etesian.config.features import (
    AutoencoderFeatures,
    BaseFeatures,
    BlockFeatures,
    FocusFeatures,
    RawFeatures,
    SammonFeatures,
)
from etesian.data.sites import Sites, block_centres, gaussian_weight
from etesian.data.times import DAY, Times
from etesian.errors import StudyError
from etesian.methods import UnfitInput
from etesian.methods.numerics.parallel import ordered_map
from etesian.methods.reduction.eof import leading_modes, modes_by_eofs
from etesian.methods.reduction.preparation import spread
from etesian.planning.jobs import Job
from etesian.stages.preparing import IN_MEMORY_VALUES, Prepared, cycle_columns, prepare, shared_steps
from etesian.storage.field_store import open_field
from etesian.storage.result_files import grid_suffixes, on_sites, read_netcdf, write_csv, write_netcdf

log = logging.getLogger(__name__)
MAPPED_IN_FULL = 500


@dataclass(frozen=True)
class Part:
    """One field's share of the features."""

    scores: np.ndarray
    explained: np.ndarray
    components: np.ndarray | None = None
    attrs: dict[str, Any] = field(default_factory=dict)
    places: Sites | None = None
    """Where each feature lies, if it lies anywhere."""
    sites: int = 1


def _raw(prepared: Prepared, sites: Sites) -> Part:
    rows, columns = prepared.blocks.shape
    if rows * columns > IN_MEMORY_VALUES:
        raise UnfitInput(f"{rows:,} steps of {columns:,} sites pass 1 GB; use method eof, or a stride")
    places = Sites(sites.lat[prepared.kept], sites.lon[prepared.kept])
    return Part(np.concatenate([load() for load in prepared.blocks.loaders], axis=1), np.ones(1), places=places)


def _projected(prepared: Prepared, scores: np.ndarray, components: np.ndarray, places: Sites | None = None) -> Part:
    squares = scores**2
    residual, explained = (prepared.squares - squares.sum(axis=1)).max(), squares.sum(axis=0) / prepared.blocks.squares
    return Part(
        scores, explained, components.astype(np.float32), {"largest_residual": residual}, places, components.shape[1]
    )


def _by_blocks(prepared: Prepared, sites: Sites, size: int) -> Part:
    """Block means, times the root of their number of points, which keeps distances as they are."""
    if sites.grid_lat is None:
        raise UnfitInput("blocks need a grid; use method raw or eof")
    centres, block = block_centres(sites, size)
    used, block = np.unique(block[prepared.kept], return_inverse=True)
    if len(used) * len(block) > IN_MEMORY_VALUES:
        raise UnfitInput(f"{len(used):,} blocks are too many; raise size")
    components = (block == np.arange(len(used))[:, None]) / np.sqrt(np.bincount(block, minlength=len(used)))[
        :, None
    ].astype(np.float32)
    scores, start = np.zeros((prepared.blocks.shape[0], len(used))), 0
    for values in ordered_map(lambda load: load(), prepared.blocks.loaders):
        scores += values @ components[:, start : start + values.shape[1]].T
        start += values.shape[1]
    return _projected(prepared, scores, components, Sites(centres.lat[used], centres.lon[used]))


def _by_eofs(prepared: Prepared, node: Any, name: str) -> Part:
    if isinstance(node, SammonFeatures):
        modes = leading_modes(prepared.blocks, fraction=1 if prepared.kept.sum() <= MAPPED_IN_FULL else node.variance)
    else:
        modes = (modes_by_eofs if node.engine == "eofs" else leading_modes)(prepared.blocks, *node.size(name))
    log.info(f"{len(modes.variance)} modes explain {modes.explained.sum():.1%} of '{name}'")
    return _projected(prepared, modes.scores, modes.components)


def _divisor(node: Any, scores: np.ndarray, sites: int) -> float:
    if node.balance and len(node.fields) > 1:
        return float(np.sqrt(np.nanvar(scores, axis=0, dtype=float).sum())) or 1
    # Distances on a Sammon map are RMS differences, and so do not depend on the number of sites.
    return np.sqrt(sites) if isinstance(node, SammonFeatures) else 1


def _mapped(dataset: xr.Dataset, node: SammonFeatures, out: Path) -> xr.Dataset:
    from etesian.methods.reduction.sammon import fit_sammon, shepard_pairs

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


def _linear_parts(job: Job, node: BaseFeatures) -> tuple[Times, dict[str, Part], dict[str, Any]]:
    fields = {name: open_field(job.input("fields", name)) for name in node.fields}
    times, readers = shared_steps(node, fields)
    columns = cycle_columns(node, times, (times.seconds[0], times.seconds[-1]), times.step < DAY)
    suffixes = grid_suffixes({name: own.sites for name, own in fields.items()})
    model, parts = {}, {}
    for name, own in fields.items():
        reader = readers.pop(name)
        prepared = prepare(name, reader, node, columns)
        try:
            if isinstance(node, BlockFeatures):
                parts[name] = _by_blocks(prepared, own.sites, node.size)
            else:
                parts[name] = (
                    _raw(prepared, own.sites) if isinstance(node, RawFeatures) else _by_eofs(prepared, node, name)
                )
        except UnfitInput as error:
            raise StudyError(f"field '{name}': {error}") from None
        if isinstance(node, RawFeatures) and node.gaps == "keep":
            gaps = np.isnan(own.read(reader.steps[reader.rows])[:, prepared.kept])
            parts[name].scores[gaps] = np.nan
        for key, values, dims, attrs in (
            ("eof", parts[name].components, [f"mode_{name}"], parts[name].attrs),
            ("removed", prepared.preparation.coefficients, ["regressor"], {"units": own.meta.units}),
            ("factor", prepared.preparation.factor, [], {}),
        ):
            if values is not None:
                model[f"{key}_{name}"] = on_sites(
                    prepared.on_all_sites(values), own.sites, dims, suffixes[name], **attrs
                )
        del prepared
    return times, parts, model


def _encoded_parts(job: Job, node: AutoencoderFeatures, out: Path) -> tuple[Times, dict[str, Part], dict[str, Any]]:
    from etesian.stages.encoding import autoencoder_features

    times, codes, model = autoencoder_features(job, node, out)
    return times, {name: Part(own, np.array([kept]), places=at) for name, (own, at, kept) in codes.items()}, model


def _focus(folder: Path, node: FocusFeatures, out: Path) -> None:
    dataset = read_netcdf(folder / "features.nc")
    weight = gaussian_weight(dataset["feature_lat"].values, dataset["feature_lon"].values, node)
    dataset["scores"].values *= weight
    dataset["score_divisor"].values /= weight
    write_netcdf(dataset, out / "features.nc")
    shutil.copyfile(folder / "variance.csv", out / "variance.csv")


def run(job: Job, out: Path) -> None:
    node = job.node()
    if isinstance(node, FocusFeatures):
        _focus(job.input("features", node.features), node, out)
        return
    times, parts, model = (
        _encoded_parts(job, node, out) if isinstance(node, AutoencoderFeatures) else _linear_parts(job, node)
    )
    divisors = [
        np.full(part.scores.shape[1], _divisor(node, part.scores, part.sites), float) for part in parts.values()
    ]
    if len(places := [part.places for part in parts.values() if part.places]):
        model |= {
            f"feature_{key}": ("feature", np.hstack([getattr(own, key) for own in places])) for key in ("lat", "lon")
        }
    scores = np.hstack([part.scores for part in parts.values()])
    divisor = np.concatenate(divisors) if node.rescale == "none" else spread(scores, node.rescale)
    shift = scores.min(axis=0) if node.rescale == "minmax" else np.nanmean(scores, axis=0, dtype=float)
    scores -= shift
    scores /= divisor
    labels = [f"{name}_{number + 1}" for name, part in parts.items() for number in range(part.scores.shape[1])]
    latitude = np.nan_to_num(open_field(job.input("fields", node.fields[0])).sites.lat).mean()
    dataset = xr.Dataset(
        {
            "scores": (("time", "feature"), scores),
            "score_shift": ("feature", shift),
            "score_divisor": ("feature", divisor),
        }
        | model,
        {"time": times.coordinate(), "feature": labels},
        {"settings": node.model_dump_json(), "fields": " ".join(node.fields), "latitude": latitude},
    )
    write_netcdf(_mapped(dataset, node, out) if isinstance(node, SammonFeatures) else dataset, out / "features.nc")
    rows = [(name, mode, share) for name, part in parts.items() for mode, share in enumerate(part.explained, 1)]
    variance = pd.DataFrame(rows, columns=["field", "mode", "explained"])
    write_csv(variance.assign(cumulative=variance.groupby("field").explained.cumsum()), out / "variance.csv")
