"""Regions of stations whose values keep falling together."""

import logging
from functools import cached_property
from pathlib import Path

import numpy as np
import xarray as xr

from etesian.analysis.patterns.classification import numbered
from etesian.config.base import fixed
from etesian.config.regions import ConsensusRegions
from etesian.data.sites import Sites
from etesian.errors import StudyError
from etesian.methods import UnfitInput
from etesian.methods.classify import consensus
from etesian.methods.classify.models import adjusted_rand
from etesian.methods.classify.ordering import genetic_order, objective
from etesian.methods.statistics.contingency import ratio
from etesian.planning.jobs import Job
from etesian.storage.field_store import open_field
from etesian.storage.result_files import long_table, write_csv, write_netcdf

log = logging.getLogger(__name__)
MAX_STATIONS, MAX_VALUES, MAX_GENETIC = 5000, 2**26, 300
FEWEST_DAYS, BATCHES, ROSE_SECTORS = 30, 10, 12


def _values(job: Job, node: ConsensusRegions) -> tuple[np.ndarray, Sites, bool]:
    field = open_field(job.input("fields", node.field))
    steps = field.times.steps_within(node)
    if len(field.sites) > MAX_STATIONS:
        raise StudyError(
            f"{len(field.sites):,} sites are more than the {MAX_STATIONS:,} that can be paired; set a stride"
        )
    steps = np.sort(np.random.default_rng(0).permutation(steps)[: MAX_VALUES // len(field.sites)])
    values = field.read(steps)
    if node.speed:
        speed = open_field(job.input("fields", node.speed))
        if speed.sites.digest != field.sites.digest:
            raise StudyError(f"'{node.speed}' lies on other sites than '{node.field}'; read both from one table")
        rows = speed.times.containing(field.times[steps])
        needed, which = np.unique(rows[rows >= 0], return_inverse=True)
        values[rows >= 0] = np.where(speed.read(needed)[which] <= node.calm, np.nan, values[rows >= 0])
    return values, field.sites, field.meta.circular


class Matrix:
    """The distances between stations, from all repeats or from some of their batches."""

    def __init__(self, points: np.ndarray, node: ConsensusRegions, seed: int) -> None:
        self.points, self.node, self.seed = points, node, seed
        self.pairs = consensus.day_pairs(points, node.repeats, node.shape[0] * node.shape[1], seed)

    @cached_property
    def labels(self) -> np.ndarray:
        return consensus.neurons(self.points, self.pairs, self.node.shape, self.node.refit, self.seed)

    def distance(self, repeats: slice = slice(None), kind: str | None = None) -> np.ndarray:
        if (kind or self.node.matrix) == "neurons":
            return consensus.neuron_distance(self.points, self.pairs[repeats], self.node.shape, self.seed)
        return consensus.apart(consensus.together(self.labels[repeats]))

    def blocks(self, distance: np.ndarray | None = None) -> consensus.Blocks:
        return consensus.find_blocks(self.distance() if distance is None else distance, fixed(self.node.k), self.seed)


def _agreement(one: np.ndarray, other: np.ndarray) -> float:
    """The stations that fit no group count as one more group."""
    return adjusted_rand(one + 1, other + 1)


def _across_halves(points: np.ndarray, node: ConsensusRegions, count: int, seed: int) -> dict[str, float]:
    """The agreement of the record's halves, with the whole record's number of groups and with each one's own."""
    halves = np.array_split(points, 2)
    both = np.all([np.isfinite(half[..., 0]).sum(axis=0) >= FEWEST_DAYS for half in halves], axis=0)
    counts = {"across_halves": count, "across_halves_own_k": None}
    try:
        distances = [Matrix(half[:, both], node, seed).distance() for half in halves]
        return {
            key: _agreement(*(consensus.find_blocks(own, k, seed).groups for own in distances))
            for key, k in counts.items()
        }
    except UnfitInput:
        return dict.fromkeys(counts, np.nan)


def _write_orders(matrix: Matrix, distance: np.ndarray, blocks: consensus.Blocks, names: np.ndarray, out: Path) -> None:
    node, orders = matrix.node, {"as given": np.arange(len(distance)), "leaves": consensus.leaf_order(distance)}
    if len(distance) <= MAX_GENETIC:
        orders["genetic"] = genetic_order(distance, node.generations, matrix.seed)
    elif node.ordering == "genetic":
        raise StudyError(f"the genetic ordering takes at most {MAX_GENETIC} stations; set ordering: leaves")
    table = {
        "ordering": list(orders),
        "objective": [objective(distance, order) for order in orders.values()],
        "neighbour_distance": [distance[order[:-1], order[1:]].mean() for order in orders.values()],
        "breaks": [np.count_nonzero(np.diff(blocks.nearest[order])) for order in orders.values()],
    }
    write_csv(table, out / "orderings.csv")
    kinds = {kind: distance if kind == node.matrix else matrix.distance(kind=kind) for kind in ("together", "neurons")}
    variables = {
        "together": (("site", "other"), (1 - kinds["together"] / 100).astype(np.float32)),
        "neurons": (("site", "other"), kinds["neurons"].astype(np.float32)),
        "order": ("place", orders[node.ordering]),
        "group": ("site", blocks.groups + 1),
    }
    write_netcdf(xr.Dataset(variables, {"site": names}, {"matrix": node.matrix}), out / "matrix.nc")


def by_consensus(
    job: Job, node: ConsensusRegions, out: Path
) -> tuple[Sites, np.ndarray, list[str], dict[str, np.ndarray]]:
    (values, sites, circular), seed = _values(job, node), job.settings["seed"]
    used = np.isfinite(values).sum(axis=0) >= FEWEST_DAYS
    if used.sum() < 4:
        raise StudyError(f"{used.sum()} sites of '{node.field}' have {FEWEST_DAYS} values, and grouping needs four")
    values = values[:, used]
    points = consensus.as_points(values, circular)
    matrix = Matrix(points, node, seed)
    distance = matrix.distance()
    blocks = matrix.blocks(distance)

    batches = (matrix.distance(slice(start, None, BATCHES)) for start in range(BATCHES))
    confidence = np.mean([np.less(*consensus.preference(own, blocks.nearest, blocks.count)) for own in batches], axis=0)
    repeats = np.unique(np.geomspace(10, node.repeats, 8).astype(int))[:-1]
    early = (matrix.distance(slice(count)) for count in repeats)
    curve = np.array(
        [
            [np.sqrt(np.mean((own - distance) ** 2)), _agreement(matrix.blocks(own).groups, blocks.groups)]
            for own in early
        ]
    )
    write_csv({"repeats": repeats, "matrix_difference": curve[:, 0], "agreement": curve[:, 1]}, out / "convergence.csv")
    quality = {
        "groups": blocks.count,
        "ungrouped": int((blocks.groups < 0).sum()),
        "silhouette": blocks.silhouette,
        "across_seeds": _agreement(blocks.groups, Matrix(points, node, seed + 1).blocks().groups),
        **_across_halves(points, node, blocks.count, seed),
    }
    log.info(f"{blocks.count} groups; {quality['ungrouped']} of {used.sum()} stations fit none")
    write_csv({key: [value] for key, value in quality.items()}, out / "quality.csv")
    _write_orders(matrix, distance, blocks, sites.labels[used], out)
    if circular:
        sector = np.floor(values * ROSE_SECTORS / 360 + 0.5) % ROSE_SECTORS
        counts = np.array(
            [[(sector[:, blocks.groups == g] == s).sum() for s in range(ROSE_SECTORS)] for g in range(blocks.count)]
        )
        axes = {"region": np.arange(blocks.count) + 1, "direction": np.arange(ROSE_SECTORS) * 360 // ROSE_SECTORS}
        write_csv(long_table(axes, share=ratio(counts, counts.sum(axis=1, keepdims=True))), out / "roses.csv")
    region, sure = np.full(len(sites), -1), np.full(len(sites), np.nan)
    region[used], sure[used] = blocks.groups, np.where(blocks.groups < 0, np.nan, confidence)
    return sites, region, numbered(blocks.count), {"confidence": sure}
