"""Fit a classification to features. This is where methods are looked up."""

import logging
import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from etesian.analysis.patterns.classification import Classification, numbered
from etesian.config import patterns
from etesian.config.base import fixed, seconds
from etesian.data.times import Times
from etesian.errors import StudyError
from etesian.methods import UnfitInput
from etesian.methods.classify.kmeans import elbow_and_choice, kmeans
from etesian.methods.classify.mixture import fit_mixture
from etesian.methods.classify.models import Model, adjusted_rand
from etesian.methods.classify.partitions import fit_equal_area, fit_equal_frequency, outer_days, radial_decile
from etesian.methods.classify.regimes import Regimes, fit_regimes
from etesian.methods.classify.sandra import fit_sandra
from etesian.methods.classify.som import Lattice, Map, Training, fit_by_minisom, fit_som, node_means
from etesian.methods.classify.targeted import Trainer
from etesian.methods.classify.ward import fit_ward
from etesian.methods.numerics.nearest import distances_to, explained_variation, group_means
from etesian.methods.numerics.parallel import ordered_map
from etesian.planning.jobs import Job
from etesian.stages.projection import sammon_map
from etesian.storage.result_files import long_table, read_netcdf, times_of, write_csv

log = logging.getLogger(__name__)
_RANGES = {"sigma", "sigma_end", "learning_rate", "learning_rate_end"}


@dataclass(frozen=True)
class Task:
    job: Job
    out: Path
    samples: np.ndarray
    times: Times
    years: np.ndarray

    @property
    def seed(self) -> int:
        return self.job.settings["seed"]


@dataclass(frozen=True)
class Fit:
    model: Model
    again: Callable[[np.ndarray], Model]
    """Fits the same way to the steps that a mask marks."""
    quality: dict[str, float] = field(default_factory=dict)
    attrs: dict[str, Any] = field(default_factory=dict)
    folds: list[Model] = field(default_factory=list)
    plane: tuple[np.ndarray, np.ndarray] | None = None
    """Where the steps and the classes lie on a map."""


def _plain(task: Task, method: Callable[..., Model], *settings: Any) -> Fit:
    return Fit(method(task.samples, *settings), lambda use: method(task.samples[use], *settings))


def _kmeans(task: Task, node: Any) -> Fit:
    found, curve = elbow_and_choice(task.samples, fixed(node.k), node.k_max, node.starts, task.seed)
    write_csv(curve, task.out / "elbow.csv")
    return Fit(
        Model(found.by_frequency().centres),
        lambda use: Model(kmeans(task.samples[use], len(found.centres), node.starts, task.seed).centres),
    )


def _on_map(task: Task, name: str) -> xr.Dataset:
    """Sammon features at the task's steps."""
    features = read_netcdf(task.job.input("features", name) / "features.nc")
    steps = times_of(features).containing(task.times)
    if (steps < 0).any():
        raise StudyError(f"map '{name}' lacks {(steps < 0).sum()} of the features' steps; give both the same period")
    return features.isel(time=steps)


def _som(task: Task, node: Any) -> Fit:
    lattice, everything = Lattice(node.shape, node.topology), np.ones(len(task.samples), bool)
    sammon = _on_map(task, node.map) if node.map else None
    used = everything if sammon is None else outer_days(sammon["scores"].values, node.drop_inner)

    def phases(count: int) -> list[Training]:
        per_epoch, shared = (
            count if node.training == "online" else 1,
            node.model_dump(include={"decay", "neighbourhood"}),
        )
        return [
            Training(
                node.training,
                own.epochs * per_epoch if own.epochs else own.steps,
                **own.model_dump(include=_RANGES),
                **shared,
            )
            for own in node.phases or [node]
        ]

    def train(use: np.ndarray) -> Model:
        engine = fit_by_minisom if node.engine == "minisom" else partial(fit_som, masked=True)
        samples = task.samples[use & used]
        return Model(engine(samples, lattice, phases(len(samples)), node.starts, task.seed).centres)

    steps = sum(phase.resolved(lattice).steps or 0 for phase in phases(used.sum()))
    log.info(f"training {node.training} for {steps:,} steps on {used.sum():,} samples, from {node.starts} start(s)")
    model = train(everything)
    found = Map.of(task.samples, model.centres, lattice)
    fitted = Fit(
        model, train, {"topographic_error": found.topographic_error}, {"layout": node.shape, "topology": node.topology}
    )
    if sammon is None:
        return fitted
    plane, decile = sammon["scores"].values, radial_decile(sammon["scores"].values)
    errors = group_means(found.distance[:, None], decile, 10)[:, 0]
    write_csv({"decile": np.arange(1, 11), "quantization_error": errors}, task.out / "by_distance.csv")
    nodes = node_means(sammon["inputs"].values[used], found.labels[used], lattice, phases(1)[-1])
    return replace(
        fitted, quality=fitted.quality | {"outer_error": errors[-1]}, plane=(plane, sammon_map(sammon).place(nodes))
    )


def _equal_area(task: Task, node: Any) -> Fit:
    return replace(_plain(task, fit_equal_area, node.shape, node.step, node.reclassify), attrs={"layout": node.shape})


def _equal_frequency(task: Task, node: Any) -> Fit:
    fitted = _plain(task, fit_equal_frequency, node.sectors, node.rings, node.halve, node.reclassify)
    return replace(fitted, attrs={"layout": (4 * node.sectors, node.rings)})


def _regimes(task: Task, node: Any) -> Fit:
    steps = math.ceil(seconds(node.lasting) / task.times.step)
    return _plain(task, fit_regimes, node.k, node.index, steps, node.starts, task.seed)


def _targeted(task: Task, node: Any) -> Fit:
    from etesian.stages.margins import margins

    margin, event = margins(task.job, node.events, task.times)
    if len(np.unique(task.years[~np.isnan(margin).all(axis=1)])) < 3:
        raise StudyError(f"'{node.events}' and the features share under three seasons; targeted needs more to test on")
    trainer = Trainer(task.samples, margin, event, task.years)
    model = trainer.fit(np.ones(len(margin), bool), node.k, node.starts, task.seed)
    folds: list[Any] = trainer.out_of_fold(model, task.years, node.starts, task.seed)
    return Fit(model, lambda use: trainer.fit(use, node.k, node.starts, task.seed), folds=folds)


METHODS: dict[str, Callable[[Task, Any], Fit]] = {
    "kmeans": _kmeans,
    "som": _som,
    "equal-area": _equal_area,
    "equal-frequency": _equal_frequency,
    "regimes": _regimes,
    "targeted": _targeted,
    "sandra": lambda task, node: _plain(task, fit_sandra, node.k, node.starts, node.sweeps, task.seed),
    "gmm": lambda task, node: _plain(task, fit_mixture, node.k, node.covariance, node.starts, task.seed),
    "ward": lambda task, node: _plain(task, fit_ward, node.k),
}


def _stability(task: Task, fitted: Fit, labels: np.ndarray, repeats: int) -> float:
    """The mean adjusted Rand index between the labels and those of fits to two thirds of the years."""
    years = np.unique(task.years)
    if len(years) < 3 or not repeats:
        return np.nan

    def agreement(repeat: int) -> float:
        chosen = np.random.default_rng([task.seed, repeat]).permutation(years)[: round(len(years) * 2 / 3)]
        return adjusted_rand(labels, fitted.again(np.isin(task.years, chosen)).assign(task.samples, task.times.joined))

    try:
        return float(np.mean(list(ordered_map(agreement, range(repeats)))))
    except UnfitInput as error:
        log.info(f"no stability, since a part of the years is too little: {error}")
        return np.nan


def write_regime_index(model: Model, samples: np.ndarray, found: Classification, out: Path) -> None:
    if isinstance(model, Regimes):
        index = model.index(samples)
        table = long_table({"row": np.arange(len(index)), "pattern": np.arange(index.shape[1]) + 1}, index=index)
        rows = table.pop("row")
        write_csv({key: own[rows] for key, own in found.rows().items()} | table, out / "index.csv")


def fit(job: Job, node: patterns.FittedPatterns, out: Path) -> tuple[Classification, dict[str, float]]:
    features = read_netcdf(job.input("features", node.features) / "features.nc")
    samples, times = features["scores"].values, times_of(features)
    task = Task(job, out, samples, times, times.season_years(features.attrs["latitude"] < 0))
    if node.method != "som" and np.isnan(samples).any():
        raise StudyError(f"'{node.features}' keep their gaps, which only a batch SOM can mask; give them gaps: mean")
    fitted = METHODS[node.method](task, node)
    model = fitted.model
    labels = model.assign(samples, times.joined)
    memberships = list(ordered_map(lambda own: own.membership(samples), fitted.folds or [model]))
    stability = _stability(task, fitted, labels, node.stability)
    names = [*numbered(model.classes - 1), "none"] if isinstance(model, Regimes) else numbered(model.classes)
    attrs = {"settings": node.model_dump_json(), "model": type(model).__name__, **fitted.attrs}
    found = Classification(times, labels, names, task.years, attrs, model=model.arrays())
    found.attrs |= {key: features.attrs[key] for key in ("fields", "latitude")}
    found.means = model.centres if type(model) is Model else group_means(samples, labels, model.classes)
    found.distance = distances_to(samples, found.means, labels)
    found.plane, found.places = fitted.plane or ((samples, found.means) if samples.shape[1] == 2 else (None, None))
    if memberships[0] is not None:
        found.membership = np.array(memberships, np.float32)
        found.fold_labels = np.array(memberships).argmax(axis=2).astype(np.int16) if fitted.folds else None
    found.write(out)
    write_regime_index(model, samples, found, out)
    quality = {"quantization_error": found.distance.mean(), "explained_variation": explained_variation(samples, labels)}
    return found, quality | fitted.quality | {"stability": stability}
