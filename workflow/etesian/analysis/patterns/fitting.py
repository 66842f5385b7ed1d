"""What all classifications of features share: from a fitted model to labels, quality and stability."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from etesian.analysis.features.result import Features, Readings, Samples
from etesian.analysis.patterns.classification import Classification
from etesian.analysis.patterns.result import Patterns, patterns_of
from etesian.analysis.result import Tables
from etesian.config.definitions import code_named
from etesian.config.patterns import FittedPatterns
from etesian.data.labelled import long_table, off_sites
from etesian.data.sites import Sites
from etesian.errors import StudyError
from etesian.methods import UnfitInput
from etesian.methods.classify.models import Model, adjusted_rand, renumbered
from etesian.methods.numerics.nearest import distances_to, explained_variation, group_means
from etesian.methods.numerics.parallel import ordered_map

log = logging.getLogger(__name__)


class Plane(NamedTuple):
    """Where the steps and the classes lie on a map."""

    steps: np.ndarray
    classes: np.ndarray


class HeldOut(NamedTuple):
    """Of a model that was fitted to events: what fits without some years give."""

    membership: np.ndarray
    """Fits × steps × classes."""
    steady_labels: np.ndarray | None
    one_sided_labels: np.ndarray | None


@dataclass(frozen=True)
class Fit:
    model: Model
    again: Callable[[np.ndarray], Model] | None
    """Fits the same way to the steps that a mask marks. None if `quality` has the stability."""
    quality: dict[str, float] = field(default_factory=dict)
    tables: Tables = field(default_factory=dict)
    attrs: dict[str, Any] = field(default_factory=dict)
    held_out: HeldOut | None = None
    plane: Plane | None = None


def index_table(model: Model, samples: np.ndarray, found: Classification) -> Tables:
    if (index := model.index(samples)) is None:
        return {}
    table = long_table({"row": np.arange(len(index)), "pattern": np.arange(index.shape[1]) + 1}, index=index)
    steps = pd.DataFrame(found.rows()).iloc[table.pop("row")].reset_index(drop=True)
    return {"index": steps.join(table)}


class Task:
    """Features that are to be classified."""

    def __init__(self, settings: FittedPatterns, features: Features) -> None:
        self.settings, self.features, self.seed = settings, features, settings.random_seed
        self.samples, self.times = features.scores, features.times
        self.years = self.times.season_years(features.dataset.attrs["latitude"] < 0)
        if not settings.masks_gaps and np.isnan(self.samples).any():
            raise StudyError(
                f"'{settings.features}' keep their gaps, which only a batch SOM can mask; give them gaps: mean"
            )

    def _stability(self, fit: Fit, labels: np.ndarray) -> float:
        """The mean adjusted Rand index between the labels and those of fits to two thirds of the years."""
        years, again = np.unique(self.years), fit.again
        if again is None:
            return fit.quality["stability"]
        if len(years) < 3 or not self.settings.stability:
            return np.nan

        def agreement(repeat: int) -> float:
            chosen = np.random.default_rng([self.seed, repeat]).permutation(years)[: round(len(years) * 2 / 3)]
            return adjusted_rand(labels, again(np.isin(self.years, chosen)).assign(self.samples, self.times.joined))

        try:
            return float(np.mean(list(ordered_map(agreement, range(self.settings.stability)))))
        except UnfitInput as error:
            log.info(f"no stability, since a part of the years is too little: {error}")
            return np.nan

    def _classification(self, fit: Fit) -> Classification:
        model, samples = fit.model, self.samples
        labels = model.assign(samples, self.times.joined)
        attrs = {"settings": self.settings.model_dump_json(), "model": type(model).__name__, **fit.attrs}
        attrs |= {key: self.features.dataset.attrs[key] for key in ("fields", "latitude")}
        found = Classification(self.times, labels, model.class_names(), self.years, attrs, model=model.arrays())
        found.means = model.centres if type(model) is Model else group_means(samples, labels, model.classes)
        found.distance = distances_to(samples, found.means, labels)
        if fit.plane or samples.shape[1] == 2:
            found.plane, found.places = fit.plane or Plane(samples, found.means)
        if fit.held_out:
            found.membership, found.steady_labels, found.one_sided_labels = fit.held_out
            found.fold_labels = found.membership.argmax(axis=2).astype(np.int16)
            return found
        if (membership := model.membership(samples)) is not None:
            found.membership = membership[None].astype(np.float32)
        if (steady := self.features.steady_scores()) is not None:
            found.steady_labels = model.assign(steady, self.times.joined)
        return found

    def finish(self, fit: Fit) -> Patterns:
        found = self._classification(fit)
        quality = {
            "quantization_error": float(np.mean(np.asarray(found.distance))),
            "explained_variation": explained_variation(self.samples, found.labels),
            **fit.quality,
            "stability": self._stability(fit, found.labels),
        }
        return patterns_of(self.settings, found, quality, fit.tables | index_table(fit.model, self.samples, found))


def classified(
    settings: FittedPatterns, features: Features, train: Callable[[np.ndarray], Model], **attrs: Any
) -> Patterns:
    """For a method that needs nothing but samples × features."""
    task = Task(settings, features)
    return task.finish(Fit(train(task.samples), lambda use: train(task.samples[use]), attrs=attrs))


class TrainingField(NamedTuple):
    kind: str | None
    units: str
    sites: Sites | None
    smoothness: float | None = None


class FeatureClassifier:
    """Applies a fitted model to other data."""

    def __init__(self, patterns: Patterns) -> None:
        trained, settings = patterns.classification, patterns.settings
        self.features: Features = patterns.inputs["features"][settings.features]
        self.removes_cycle = getattr(self.features.described, "anomaly", False)
        # Some methods can end in plain centres, as after `reclassify`.
        model_class = Model if trained.attrs["model"] == Model.__name__ else code_named(settings.definition.model)
        self.trained, self.model = trained, renumbered(model_class(**trained.model), trained.numbers)

    def training_samples(self) -> np.ndarray:
        return self.features.scores

    def arrays(self) -> list[np.ndarray]:
        """All that decides its samples."""
        dataset = self.features.dataset.drop_vars(["scores", "inputs"], errors="ignore")
        return [
            np.array(dataset.attrs["settings"]),
            *(dataset[name].values for name in sorted(map(str, dataset.variables))),
        ]

    def trained_on(self, name: str) -> TrainingField:
        source, factor = self.features.source_of(name), self.features.dataset.get(f"factor_{name}")
        sites = None if factor is None else off_sites(factor).sites
        return TrainingField(source.get("kind"), source.get("units", ""), sites, source.get("smoothness"))

    def samples(self, new: Readings, reference: Readings | None, keeps_warming: bool) -> Samples:
        return self.features.transform(new, reference, keeps_warming)
