"""Self-organising maps, and their place on a Sammon map."""

import logging
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from etesian.analysis.features.result import Features
from etesian.analysis.patterns.fitting import Fit, Plane, Task
from etesian.analysis.patterns.result import Patterns
from etesian.config.patterns import SomPatterns
from etesian.errors import StudyError
from etesian.methods.classify.models import Model
from etesian.methods.classify.partitions import outer_days, radial_decile
from etesian.methods.classify.som import Lattice, Map, Training, fit_by_minisom, fit_som, node_means
from etesian.methods.numerics.nearest import group_means

log = logging.getLogger(__name__)
_RANGES = {"sigma", "sigma_end", "learning_rate", "learning_rate_end"}


def _phases(settings: SomPatterns, samples: int) -> list[Training]:
    each_epoch = samples if settings.training == "online" else 1
    return [
        Training(
            settings.training,
            phase.epochs * each_epoch if phase.epochs else phase.steps,
            **phase.model_dump(include=_RANGES),
            decay=settings.decay,
            neighbourhood=settings.neighbourhood,
        )
        for phase in settings.phases or [settings]
    ]


def _steps_on(sammon: Features, task: Task, settings: SomPatterns) -> np.ndarray:
    settings.check_map(sammon.settings)
    steps = sammon.times.containing(task.times)
    if lacking := (steps < 0).sum():
        raise StudyError(f"map '{settings.map}' lacks {lacking} of the features' steps; give both the same period")
    return steps


def by_som(settings: Any, features: Features, map: Features | None = None) -> Patterns:
    task, lattice = Task(settings, features), Lattice(settings.shape, settings.topology)
    used = everything = np.ones(len(task.samples), bool)
    if map is not None:
        steps = _steps_on(map, task, settings)
        used = outer_days(map.scores[steps], settings.drop_inner)

    def train(use: np.ndarray) -> Model:
        engine = fit_by_minisom if settings.engine == "minisom" else partial(fit_som, masked=True)
        samples = task.samples[use & used]
        return Model(engine(samples, lattice, _phases(settings, len(samples)), settings.starts, task.seed).centres)

    phases = _phases(settings, int(used.sum()))
    length = sum(phase.resolved(lattice).steps or 0 for phase in phases)
    log.info(
        f"training {settings.training} for {length:,} steps on {used.sum():,} samples, from {settings.starts} start(s)"
    )
    model = train(everything)
    som = Map.of(task.samples, model.centres, lattice)
    attrs = {"layout": settings.shape, "topology": settings.topology}
    fit = Fit(model, train, {"topographic_error": som.topographic_error}, attrs=attrs)
    if map is None:
        return task.finish(fit)

    errors = group_means(som.distance[:, None], radial_decile(map.scores[steps]), 10).ravel()
    nodes = node_means(map.dataset["inputs"].values[steps][used], som.labels[used], lattice, _phases(settings, 1)[-1])
    return task.finish(
        replace(
            fit,
            quality=fit.quality | {"outer_error": errors[-1]},
            tables={"by_distance": pd.DataFrame({"decile": np.arange(1, 11), "quantization_error": errors})},
            plane=Plane(map.scores[steps], map.encoder.map.place(nodes)),
        )
    )
