"""Regions of stations whose values keep falling together."""

import logging
from functools import cached_property

import numpy as np
import pandas as pd
import xarray as xr
from scipy import special

from etesian.analysis.regions.result import Regions, regions_of
from etesian.config.base import fixed
from etesian.config.regions import ConsensusRegions
from etesian.data.field import Source
from etesian.data.labelled import long_table, one_row
from etesian.errors import StudyError
from etesian.methods import UnfitInput
from etesian.methods.classify import consensus
from etesian.methods.classify.models import adjusted_rand, numbered
from etesian.methods.classify.ordering import genetic_order, objective
from etesian.methods.statistics.contingency import ratio
from etesian.methods.statistics.judging import above_noise
from etesian.methods.statistics.significance import Estimate
from etesian.methods.statistics.verdicts import Verdict

log = logging.getLogger(__name__)
MAX_STATIONS, MAX_VALUES, MAX_GENETIC = 5000, 2**26, 300
FEWEST_DAYS, BATCHES, ROSE_SECTORS, SHUFFLES = 30, 10, 12, 3


def _values(settings: ConsensusRegions, field: Source, speed: Source | None) -> np.ndarray:
    """Steps × sites, without the calms."""
    steps = field.times.steps_within(settings)
    if len(field.sites) > MAX_STATIONS:
        raise StudyError(
            f"{len(field.sites):,} sites are more than the {MAX_STATIONS:,} that can be paired; set a stride"
        )
    steps = np.sort(np.random.default_rng(0).permutation(steps)[: MAX_VALUES // len(field.sites)])
    values = field.read(steps)
    if speed:
        if speed.sites.digest != field.sites.digest:
            raise StudyError(
                f"'{settings.speed}' lies on other sites than '{settings.field}'; read both from one table"
            )
        rows = speed.times.containing(field.times[steps])
        needed, which = np.unique(rows[rows >= 0], return_inverse=True)
        values[rows >= 0] = np.where(speed.read(needed)[which] <= settings.calm, np.nan, values[rows >= 0])
    return values


class Matrix:
    """The distances between stations, from all repeats or from some of their batches."""

    def __init__(self, points: np.ndarray, settings: ConsensusRegions, seed: int) -> None:
        self.points, self.settings, self.seed = points, settings, seed
        self.pairs = consensus.day_pairs(points, settings.repeats, settings.shape[0] * settings.shape[1], seed)

    @cached_property
    def labels(self) -> np.ndarray:
        return consensus.neurons(self.points, self.pairs, self.settings.shape, self.settings.refit, self.seed)

    def distance(self, repeats: slice = slice(None), kind: str | None = None) -> np.ndarray:
        if (kind or self.settings.matrix) == "neurons":
            return consensus.neuron_distance(self.points, self.pairs[repeats], self.settings.shape, self.seed)
        return consensus.apart(consensus.together(self.labels[repeats]))

    def blocks(self, distance: np.ndarray | None = None) -> consensus.Blocks:
        return consensus.find_blocks(
            self.distance() if distance is None else distance, fixed(self.settings.k), self.seed
        )


def _agreement(one: np.ndarray, other: np.ndarray) -> float:
    """The stations that fit no group count as one more group."""
    return adjusted_rand(one + 1, other + 1)


def _across_halves(points: np.ndarray, settings: ConsensusRegions, count: int, seed: int) -> dict[str, float]:
    """The agreement of the record's halves, with the whole record's number of groups and with each one's own."""
    halves = np.array_split(points, 2)
    both = np.all([np.isfinite(half[..., 0]).sum(axis=0) >= FEWEST_DAYS for half in halves], axis=0)
    counts = {"across_halves": count, "across_halves_own_k": None}
    try:
        distances = [Matrix(half[:, both], settings, seed).distance() for half in halves]
        return {
            key: _agreement(*(consensus.find_blocks(half, k, seed).groups for half in distances))
            for key, k in counts.items()
        }
    except UnfitInput:
        return dict.fromkeys(counts, np.nan)


def _orders(matrix: Matrix, distance: np.ndarray) -> dict[str, np.ndarray]:
    orders = {"as given": np.arange(len(distance)), "leaves": consensus.leaf_order(distance)}
    if len(distance) <= MAX_GENETIC:
        orders["genetic"] = genetic_order(distance, matrix.settings.generations, matrix.seed)
    elif matrix.settings.ordering == "genetic":
        raise StudyError(f"the genetic ordering takes at most {MAX_GENETIC} stations; set ordering: leaves")
    return orders


def _orderings(orders: dict[str, np.ndarray], distance: np.ndarray, blocks: consensus.Blocks) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "ordering": name,
            "objective": objective(distance, order),
            "neighbour_distance": distance[order[:-1], order[1:]].mean(),
            "breaks": np.count_nonzero(np.diff(blocks.nearest[order])),
        }
        for name, order in orders.items()
    )


def _both_matrices(matrix: Matrix, distance: np.ndarray) -> xr.Dataset:
    used = matrix.settings.matrix
    together, neurons = (distance if kind == used else matrix.distance(kind=kind) for kind in ("together", "neurons"))
    variables = {"together": 1 - together / 100, "neurons": neurons}
    return xr.Dataset(
        {name: (("site", "other"), values.astype(np.float32)) for name, values in variables.items()},
        attrs={"matrix": used},
    )


def _first_pair(matrix: Matrix, values: np.ndarray, is_circular: bool) -> dict[str, tuple]:
    """Its stations and neurons: in degrees, or else in each station's standard deviations."""
    pair = matrix.pairs[0]
    start, end = consensus.first_map(matrix.points, pair, matrix.settings.shape, matrix.seed)

    def shown(points: np.ndarray) -> np.ndarray:
        if not is_circular:
            return points[..., 0] / np.degrees(1)
        return (
            np.degrees(np.arctan2(points[..., 1], points[..., 0])) + values.flat[np.isfinite(values).argmax()]
        ) % 360

    return {
        "pair": (("site", "day"), shown(matrix.points[pair].swapaxes(0, 1)), {"units": "°" if is_circular else "σ"}),
        "neurons_before": (("neuron", "day"), shown(start)),
        "neurons_after": (("neuron", "day"), shown(end)),
    }


def _confidence(matrix: Matrix, blocks: consensus.Blocks) -> np.ndarray:
    """The share of the batches in which a station is nearer its own group than any other."""
    batches = (matrix.distance(slice(start, None, BATCHES)) for start in range(BATCHES))
    share = np.mean([np.less(*consensus.preference(batch, blocks.nearest, blocks.count)) for batch in batches], axis=0)
    return np.where(blocks.groups < 0, np.nan, share)


def _convergence(matrix: Matrix, distance: np.ndarray, blocks: consensus.Blocks) -> pd.DataFrame:
    def after(repeats: int) -> dict[str, float]:
        early = matrix.distance(slice(repeats))
        return {
            "repeats": repeats,
            "matrix_difference": float(np.sqrt(np.mean((early - distance) ** 2))),
            "agreement": _agreement(matrix.blocks(early).groups, blocks.groups),
        }

    return pd.DataFrame(map(after, np.unique(np.geomspace(10, matrix.settings.repeats, 8).astype(int))[:-1]))


def _silhouette_by_chance(points: np.ndarray, settings: ConsensusRegions, seed: int) -> Estimate:
    """With each day's values dealt out anew among its stations. A further such draw passes `high` once in a hundred."""
    day, station = np.nonzero(np.isfinite(points[..., 0]))
    found, shuffled = [], points.copy()
    for draw in range(SHUFFLES):
        order = np.argsort(day + np.random.default_rng([seed, draw]).random(len(day)))
        shuffled[day, station] = points[day, station[order]]
        found.append(Matrix(shuffled, settings, seed).blocks().silhouette)
    margin = special.stdtrit(SHUFFLES - 1, 0.99) * np.std(found, ddof=1) * np.sqrt(1 + 1 / SHUFFLES)
    return Estimate.around(np.asarray(np.mean(found)), margin)


def _quality(matrix: Matrix, blocks: consensus.Blocks) -> pd.DataFrame:
    points, settings, seed, ungrouped = matrix.points, matrix.settings, matrix.seed, int((blocks.groups < 0).sum())
    log.info(f"{blocks.count} groups; {ungrouped} of {len(blocks.groups)} stations fit none")
    noise = _silhouette_by_chance(points, settings, seed)
    verdict = above_noise(blocks.silhouette, noise.high).item()
    if verdict == Verdict.NOISE:
        log.warning("the groups are no clearer than those of shuffled stations")
    quality = {
        "groups": blocks.count,
        "ungrouped": ungrouped,
        "silhouette": blocks.silhouette,
        "silhouette_noise": noise.value.item(),
        "noise_high": noise.high.item(),
        "verdict": verdict,
        "across_seeds": _agreement(blocks.groups, Matrix(points, settings, seed + 1).blocks().groups),
    }
    return one_row(quality | _across_halves(points, settings, blocks.count, seed))


def _roses(directions: np.ndarray, blocks: consensus.Blocks) -> pd.DataFrame:
    sector = np.floor(directions * ROSE_SECTORS / 360 + 0.5) % ROSE_SECTORS
    by_group = (sector[:, blocks.groups == group] for group in range(blocks.count))
    counts = np.array([[(sectors == number).sum() for number in range(ROSE_SECTORS)] for sectors in by_group])
    axes = {"region": numbered(blocks.count), "direction": np.arange(ROSE_SECTORS) * 360 // ROSE_SECTORS}
    return long_table(axes, share=ratio(counts, counts.sum(axis=1, keepdims=True)))


def by_consensus(settings: ConsensusRegions, field: Source, speed: Source | None = None) -> Regions:
    values, sites = _values(settings, field, speed), field.sites
    used = np.isfinite(values).sum(axis=0) >= FEWEST_DAYS
    if used.sum() < 4:
        raise StudyError(f"{used.sum()} sites of '{settings.field}' have {FEWEST_DAYS} values, and grouping needs four")
    values = values[:, used]
    matrix = Matrix(consensus.as_points(values, field.meta.circular), settings, settings.random_seed)
    distance = matrix.distance()
    blocks, orders = matrix.blocks(distance), _orders(matrix, distance)
    tables = {
        "quality": _quality(matrix, blocks),
        "convergence": _convergence(matrix, distance, blocks),
        "orderings": _orderings(orders, distance, blocks),
    }
    if field.meta.circular:
        tables["roses"] = _roses(values, blocks)
    matrices = (
        _both_matrices(matrix, distance)
        .assign(order=("place", orders[settings.ordering]), group=("site", blocks.groups + 1))
        .assign(_first_pair(matrix, values, field.meta.circular))
    )
    region, confidence = np.full(len(sites), -1), np.full(len(sites), np.nan)
    region[used], confidence[used] = blocks.groups, _confidence(matrix, blocks)
    return regions_of(
        settings,
        sites,
        region,
        numbered(blocks.count),
        columns={"confidence": confidence},
        tables=tables,
        datasets={"matrix": matrices.assign_coords(site=sites.labels[used])},
    )
