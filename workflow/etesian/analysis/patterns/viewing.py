"""The maps behind features, so that targeted patterns can look near their events and say where they looked."""

from typing import NamedTuple

import numpy as np
import xarray as xr

from etesian.analysis.features.result import Features
from etesian.config.features import FocusFeatures
from etesian.data.labelled import grid_suffixes, off_sites, on_sites
from etesian.data.sites import EARTH_RADIUS_KM, Sites, unit_vectors
from etesian.methods.targeted.views import Block, Metric

WIDTHS = (350.0, 900.0)
"""Of the Gaussian weights around the sites, in km."""
MOST_MODES, MOST_PLACES = 100, 60


class Seen(NamedTuple):
    """One field's features, and the map that each of its modes stands for."""

    block: Block
    maps: np.ndarray | None
    sites: Sites | None


def _nearness(sites: Sites, places: Sites, width: float) -> np.ndarray:
    """The squared weight of each site; all zero if none is near."""
    known = np.flatnonzero(np.isfinite(places.lat))
    some = known[np.linspace(0, len(known) - 1, min(len(known), MOST_PLACES)).astype(int)]
    points, total = unit_vectors(sites.lat, sites.lon), np.zeros(len(sites))
    for place in unit_vectors(places.lat[some], places.lon[some]):
        total += np.exp(-((EARTH_RADIUS_KM * np.arccos((points @ place).clip(-1, 1)) / width) ** 2))
    return np.nan_to_num(total) * (np.nan_to_num(total).max() > 0.01)


def _gradients(maps: np.ndarray, sites: Sites) -> np.ndarray | None:
    """Along both axes of a grid, side by side. Those of pressure and height are the geostrophic wind."""
    if sites.grid_lat is None or sites.grid_lon is None or min(sites.grid_lat.shape) < 3:
        return None
    points, on_grid = unit_vectors(sites.grid_lat, sites.grid_lon), maps.reshape(len(maps), *sites.grid_lat.shape)
    spacings = [np.linalg.norm(np.gradient(points, axis=axis), axis=-1) for axis in (0, 1)]
    # The points of a pole's row coincide.
    along = [
        np.gradient(on_grid, axis=axis + 1) / np.maximum(gap, np.median(gap) / 4) for axis, gap in enumerate(spacings)
    ]
    return np.nan_to_num(np.hstack([part.reshape(len(maps), -1) for part in along]))


def _metrics(maps: np.ndarray, sites: Sites, places: Sites) -> dict[float, Metric]:
    gradients, maps = _gradients(maps, sites), np.nan_to_num(maps)
    weights = {width: _nearness(sites, places, width) * maps.any(axis=0) for width in WIDTHS} | {
        np.inf: np.ones(len(sites))
    }
    return {
        width: Metric(
            maps * weight @ maps.T, None if gradients is None else gradients * np.tile(weight, 2) @ gradients.T
        )
        for width, weight in weights.items()
        if weight.any()
    }


def _leading_axes(values: np.ndarray) -> np.ndarray:
    """Columns × axes."""
    if values.shape[1] <= MOST_MODES:
        return np.eye(values.shape[1])
    some = values[np.linspace(0, len(values) - 1, min(len(values), 2000)).astype(int)]
    some = some - some.mean(axis=0)
    sizes, steps = np.linalg.eigh(some @ some.T)
    kept = np.flatnonzero(sizes > 1e-6 * sizes[-1])[::-1][:MOST_MODES]
    return some.T @ steps[:, kept] / np.sqrt(sizes[kept])


def fields_in(features: Features, places: Sites) -> list[Seen]:
    """Features that are no sums over a map, or have a focus of their own, are taken as they are."""
    dataset, method = features.dataset, features.described.method
    is_linear = method in ("eof", "blocks", "raw") and not isinstance(features.settings, FocusFeatures)
    owner = np.array([label.rpartition("_")[0] for label in dataset["feature"].values.tolist()])
    owner = owner if is_linear else np.full(len(owner), "")
    scale, seen = dataset["score_divisor"].values if is_linear else np.ones(len(owner)), []
    for name in dict.fromkeys(owner.tolist()):
        own = owner == name
        axes = _leading_axes(features.scores[:, own] * scale[own])
        reduction = np.zeros((len(owner), axes.shape[1]))
        reduction[own] = scale[own, None] * axes
        if not is_linear:
            seen.append(Seen(Block(name, reduction, {np.inf: Metric(np.eye(axes.shape[1]), None)}), None, None))
            continue
        factor, sites = off_sites(dataset[f"factor_{name}"])
        maps, kept = np.full((axes.shape[1], len(sites)), np.nan), ~np.isnan(factor)
        maps[:, kept] = axes.T if method == "raw" else axes.T @ off_sites(dataset[f"eof_{name}"]).values[:, kept]
        seen.append(Seen(Block(name, reduction, _metrics(maps, sites, places)), maps, sites))
    return seen


def importance(seen: list[Seen], sensitivity: np.ndarray, covariance: np.ndarray) -> xr.Dataset | None:
    """How far a usual departure at each place moves the odds, in squares that add up to 1 over all fields."""
    maps, sites = {}, {}
    for block, modes, own_sites in seen:
        if modes is not None and own_sites is not None:
            back = np.linalg.pinv(block.reduction)
            response, variance = back @ sensitivity @ back.T, block.reduction.T @ covariance @ block.reduction
            maps[block.name] = (response @ modes * modes).sum(axis=0) * (variance @ modes * modes).sum(axis=0)
            sites[block.name] = own_sites
    total, suffixes = sum(np.nansum(values) for values in maps.values()) or 1, grid_suffixes(sites)
    shares = {
        f"importance_{name}": on_sites(maps[name] / total, sites[name], [], suffixes[name], units="1") for name in maps
    }
    return xr.Dataset(shares) if shares else None
