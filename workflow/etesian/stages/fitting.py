"""Fit a classification to features. This is where methods are looked up."""

import logging
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from etesian.classification import Classification, numbered
from etesian.errors import StudyError
from etesian.methods import UnfitInput
from etesian.methods.kmeans import elbow_and_choice, kmeans
from etesian.methods.mixture import fit_mixture
from etesian.methods.models import Model, adjusted_rand
from etesian.methods.nearest import explained_variation, group_means
from etesian.methods.parallel import one_blas_thread, ordered_map
from etesian.methods.regimes import Regimes, fit_regimes
from etesian.methods.sandra import fit_sandra
from etesian.methods.som import Lattice, Map, Training, fit_by_minisom, fit_som
from etesian.methods.targeted import Trainer
from etesian.methods.ward import fit_ward
from etesian.results import long_table, read_netcdf, times_of, write_csv
from etesian.study import patterns
from etesian.study.base import seconds
from etesian.study.jobs import Job
from etesian.times import Times

log = logging.getLogger(__name__)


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


def _plain(task: Task, method: Callable[..., Model], *settings: Any) -> Fit:
    return Fit(method(task.samples, *settings), lambda use: method(task.samples[use], *settings))


def _kmeans(task: Task, node: Any) -> Fit:
    k = None if node.k == "auto" else node.k
    found, curve = elbow_and_choice(task.samples, k, node.k_max, node.starts, task.seed)
    write_csv(curve, task.out / "elbow.csv")
    return Fit(
        Model(found.by_frequency().centres),
        lambda use: Model(kmeans(task.samples[use], len(found.centres), node.starts, task.seed).centres),
    )


def _som(task: Task, node: Any) -> Fit:
    lattice = Lattice(node.shape, node.topology)

    def train(samples: np.ndarray) -> tuple[Map, Training]:
        steps = node.epochs * (len(samples) if node.training == "online" else 1) if node.epochs else node.steps
        training = Training(node.training, steps, node.sigma, node.sigma_end, node.learning_rate, node.decay)
        engine = fit_by_minisom if node.engine == "minisom" else fit_som
        return engine(samples, lattice, training, node.starts, task.seed), training.resolved(lattice)

    found, training = train(task.samples)
    log.info(f"trained {node.training} for {training.steps:,} steps on {len(task.samples):,} samples")
    return Fit(
        Model(found.centres),
        lambda use: Model(train(task.samples[use])[0].centres),
        {"topographic_error": found.topographic_error},
        {"layout": node.shape},
    )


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
    with one_blas_thread():
        fitted = METHODS[node.method](task, node)
        model = fitted.model
        labels = model.assign(samples, times.joined)
        memberships = [own.membership(samples) for own in fitted.folds or [model]]
        stability = _stability(task, fitted, labels, node.stability)
    names = [*numbered(model.classes - 1), "none"] if isinstance(model, Regimes) else numbered(model.classes)
    attrs = {"settings": node.model_dump_json(), "model": type(model).__name__, **fitted.attrs}
    found = Classification(times, labels, names, task.years, attrs, model=model.arrays())
    found.attrs |= {key: features.attrs[key] for key in ("fields", "latitude")}
    found.means = model.centres if type(model) is Model else group_means(samples, labels, model.classes)
    found.distance = np.linalg.norm(samples - found.means[labels], axis=1)
    if memberships[0] is not None:
        found.membership = np.array(memberships, np.float32)
        found.fold_labels = np.array(memberships).argmax(axis=2).astype(np.int16) if fitted.folds else None
    found.write(out)
    write_regime_index(model, samples, found, out)
    quality = {"quantization_error": found.distance.mean(), "explained_variation": explained_variation(samples, labels)}
    return found, quality | fitted.quality | {"stability": stability}
