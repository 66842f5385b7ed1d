"""The classifications that need only the features."""

import logging
import math
from typing import Any

import numpy as np
import pandas as pd

from etesian.analysis.features.result import Features
from etesian.analysis.patterns.fitting import Fit, Task, classified
from etesian.analysis.patterns.result import Patterns
from etesian.analysis.result import Tables
from etesian.config.base import fixed, seconds
from etesian.methods.classify.classifiability import classifiability
from etesian.methods.classify.kmeans import elbow_and_choice, kmeans
from etesian.methods.classify.mixture import fit_mixture
from etesian.methods.classify.models import Model
from etesian.methods.classify.partitions import fit_equal_area, fit_equal_frequency
from etesian.methods.classify.regimes import fit_regimes
from etesian.methods.classify.sandra import fit_sandra
from etesian.methods.classify.ward import fit_ward, grow_tree
from etesian.methods.statistics.judging import above_noise
from etesian.methods.statistics.verdicts import LEVEL, Verdict

log = logging.getLogger(__name__)


def _against_noise(settings: Any, task: Task) -> tuple[int, Tables]:
    """The k to fit, and the evidence."""
    found = classifiability(task.samples, task.times.joined, settings.k_max, settings.surrogates, task.seed)
    k, ks = fixed(settings.k) or found.best(LEVEL), np.arange(2, settings.k_max + 1)
    verdict = above_noise(LEVEL + 1e-12, np.minimum(found.p, found.gap_p))
    if settings.k == "auto" and Verdict.ABOVE_NOISE not in verdict:
        log.warning(f"no k stands out from red noise; k = {k} comes nearest, and only cuts a continuum")
    return k, {"classifiability": pd.DataFrame({"k": ks, **found._asdict(), "verdict": verdict, "chosen": ks == k})}


def by_kmeans(settings: Any, features: Features) -> Patterns:
    task = Task(settings, features)
    k, tables = _against_noise(settings, task) if settings.surrogates else (fixed(settings.k), {})
    found, curve = elbow_and_choice(task.samples, k, settings.k_max, settings.starts, task.seed)

    def again(use: np.ndarray) -> Model:
        return Model(kmeans(task.samples[use], len(found.centres), settings.starts, task.seed).centres)

    return task.finish(Fit(Model(found.by_frequency().centres), again, tables={"elbow": pd.DataFrame(curve), **tables}))


def by_sandra(settings: Any, features: Features) -> Patterns:
    def train(samples: np.ndarray) -> Model:
        return fit_sandra(samples, settings.k, settings.starts, settings.sweeps, settings.random_seed)

    return classified(settings, features, train)


def by_mixture(settings: Any, features: Features) -> Patterns:
    def train(samples: np.ndarray) -> Model:
        return fit_mixture(samples, settings.k, settings.covariance, settings.starts, settings.random_seed)

    return classified(settings, features, train)


def by_ward(settings: Any, features: Features) -> Patterns:
    task = Task(settings, features)
    return task.finish(Fit(fit_ward(task.samples, settings.k), lambda use: grow_tree(task.samples[use], settings.k)))


def as_regimes(settings: Any, features: Features) -> Patterns:
    least_steps = math.ceil(seconds(settings.lasting) / features.times.step)

    def train(samples: np.ndarray) -> Model:
        return fit_regimes(samples, settings.k, settings.index, least_steps, settings.starts, settings.random_seed)

    return classified(settings, features, train)


def by_equal_area(settings: Any, features: Features) -> Patterns:
    def train(samples: np.ndarray) -> Model:
        return fit_equal_area(samples, settings.shape, settings.step, settings.reclassify)

    return classified(settings, features, train, layout=settings.shape)


def by_equal_frequency(settings: Any, features: Features) -> Patterns:
    def train(samples: np.ndarray) -> Model:
        return fit_equal_frequency(samples, settings.sectors, settings.rings, settings.halve, settings.reclassify)

    return classified(settings, features, train, layout=(4 * settings.sectors, settings.rings))
