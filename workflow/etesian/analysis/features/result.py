"""Fitted features: the training steps' scores, and what gives those of other data."""

import json
import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from etesian.analysis.features.warming import DomainMean, Shift, Warming, rises_with_warming
from etesian.analysis.result import Result, Tables
from etesian.analysis.running import Remember
from etesian.config.definitions import code_named
from etesian.config.features import FieldFeatures
from etesian.config.loading import load_node
from etesian.data.field import Source
from etesian.data.labelled import times_of
from etesian.data.meeting import refuse_other_steps
from etesian.data.sites import Sites
from etesian.data.smoothness import smoothness
from etesian.data.times import Times
from etesian.errors import StudyError
from etesian.methods.reduction.preparation import spread
from etesian.methods.statistics.slow import has_many_years

log = logging.getLogger(__name__)
MOST_SAVED_SCORES = 2**21


class Reading(NamedTuple):
    field: Source
    steps: np.ndarray

    @property
    def times(self) -> Times:
        return self.field.times[self.steps]


Readings = Mapping[str, Reading]
"""By the name of the training field that each stands in for."""


class Samples(NamedTuple):
    values: np.ndarray
    """Steps × members × features."""
    is_unusual: np.ndarray
    """Steps × members: whether more lies outside the features than in any training step."""
    is_present: np.ndarray
    shifts: Mapping[str, np.ndarray] = {}
    """By field: what was removed from each step as warming."""
    steady: np.ndarray | None = None
    """The values without the training's own warming either, where that differs."""
    foreignness: np.ndarray | float = 0
    """What lies outside the features, where 1 is the training's most. 0 if that is a small part of the map."""
    outside: np.ndarray | float = 0
    """Likewise for any map, where 1 is the training's mean."""


class Encoder:
    """What a method has fitted, read from its dataset."""

    def __init__(self, model: xr.Dataset, settings: Any) -> None:
        self.model, self.settings = model, settings
        self.remember: Remember | None = None

    def encode(self, name: str, new: Reading, reference: Reading | None, shift: np.ndarray) -> Samples:
        """One field's part, before scaling, without the mean departure of `reference` and each step's `shift`."""
        raise NotImplementedError

    def domain_mean(self, name: str, new: Reading) -> np.ndarray:
        """For each step, as the training's is measured."""
        raise NotImplementedError

    def finished(self, scaled: np.ndarray) -> np.ndarray:
        return scaled


def ordinary(values: np.ndarray) -> Samples:
    return Samples(values, np.zeros(values.shape[:2], bool), np.isfinite(values).any(axis=-1))


class Features(Result):
    @property
    def dataset(self) -> xr.Dataset:
        return self.datasets["features"]

    @property
    def scores(self) -> np.ndarray:
        if "scores" not in self.dataset:
            raise StudyError("these features were saved within a model, without their scores; extract them again")
        return self.dataset["scores"].values

    @cached_property
    def times(self) -> Times:
        return times_of(self.dataset)

    @cached_property
    def described(self) -> Any:
        """The settings that name the fields. Features with a focus have those of the features that they weigh."""
        return load_node("features", "stored", json.loads(self.dataset.attrs["settings"]))

    @cached_property
    def encoder(self) -> Any:
        return code_named(self.described.definition.model)(self.dataset, self.described)

    def remembering(self, remember: Remember) -> Features:
        """These features, with an encoder that keeps its work on each year of a stored field."""
        features = replace(self)
        features.encoder.remember = remember
        return features

    def source_of(self, name: str) -> dict[str, Any]:
        """The level, filter, kind and units of a training field, as far as they were stored."""
        return json.loads(self.dataset.attrs.get("sources", "{}")).get(name, {})

    def _check_likeness(self, name: str, field: Source) -> None:
        refuse_other_steps(name, field.times, self.times.step)
        trained, meta = self.source_of(name), field.meta
        if meta.level and trained.get("level") and not np.isclose(meta.level, trained["level"]):
            raise StudyError(
                f"the new '{name}' lies at {meta.level:g} hPa, and the training data at {trained['level']:g}; "
                "give it that level"
            )
        if trained and meta.filter != trained["filter"]:
            log.warning(
                f"the training's '{name}' had {trained['filter'] or 'no filter'}, and the new one has "
                f"{meta.filter or 'none'}; unless that is meant, give both the same"
            )

    @cached_property
    def _warming(self) -> Warming:
        return Warming(self.dataset, self.times, self.described.fields)

    def steady_scores(self) -> np.ndarray | None:
        """The training steps without the slow shift of their domain means; None if there is none."""
        if (added := self._warming.in_scores(self._warming.training_shifts())) is None:
            return None
        if "inputs" not in self.dataset:
            return (self.scores - added).astype(self.scores.dtype)
        inputs, finished = self.dataset["inputs"].values[:, None], self.encoder.finished
        return self.scores + (finished(inputs - added[:, None]) - finished(inputs))[:, 0]

    def _shifts(self, new: Readings, reference: Readings | None) -> dict[str, Shift]:
        def mean(name: str, reading: Reading) -> DomainMean:
            return DomainMean(reading.times, self.encoder.domain_mean(name, reading))

        shifts = {}
        for name, reading in new.items():
            if not has_many_years(reading.times.seconds, reading.times.step):
                continue
            if trained := self._warming.means.get(name):
                shifts[name] = mean(name, reading).shift(trained, mean(name, reference[name]) if reference else None)
            elif rises_with_warming(reading.field.meta) and getattr(self.described, "detrend", None) != "area-mean":
                log.warning(
                    f"the features hold no domain mean of '{name}', so warming counts as circulation; "
                    "fit them again, with its units"
                )
        return shifts

    def transform(self, new: Readings, reference: Readings | None = None, keeps_warming: bool = False) -> Samples:
        """The features of other data, with the training's climatology and scaling."""
        for name, reading in new.items():
            self._check_likeness(name, reading.field)
        shifts, parts = {} if keeps_warming else self._shifts(new, reference), []
        for name in self.described.fields:
            added = shifts[name].added if name in shifts else np.zeros(len(new[name].steps))
            parts.append(self.encoder.encode(name, new[name], (reference or {}).get(name), added))
        scores = np.concatenate([part.values for part in parts], axis=-1)
        scaled = (scores - self.dataset["score_shift"].values) / self.dataset["score_divisor"].values
        shared = self._warming.in_scores({name: shift.shared for name, shift in shifts.items()})
        return Samples(
            self.encoder.finished(scaled),
            np.any([part.is_unusual for part in parts], axis=0),
            np.all([part.is_present for part in parts], axis=0),
            {name: shift.added for name, shift in shifts.items()},
            None if shared is None or scaled.shape[1] > 1 else self.encoder.finished(scaled - shared[:, None]),
            reduce(np.maximum, (part.foreignness for part in parts)),
            reduce(np.maximum, (part.outside for part in parts)),
        )

    def for_applying(self) -> Mapping[str, xr.Dataset]:
        """A forecast's bias is measured against the scores, which therefore stay unless they are many."""
        is_large = "scores" in self.dataset and self.dataset["scores"].size > MOST_SAVED_SCORES
        return {"features": self.dataset.drop_vars(["inputs", *["scores"] * is_large], errors="ignore")}


class Uniform(NamedTuple):
    """Of a field that rises with warming."""

    domain_mean: np.ndarray
    response: np.ndarray
    """What a rise by one unit at all sites adds to each score."""


@dataclass(frozen=True)
class Part:
    """One field's share of the features."""

    scores: np.ndarray
    explained: np.ndarray
    model: dict[str, xr.DataArray]
    """What the encoder needs."""
    places: Sites | None = None
    """Where each feature lies, if it lies anywhere."""
    divisor: float = 1
    """For its scores, unless they are balanced with other fields' or rescaled."""
    uniform: Uniform | None = None

    def at(self, steps: np.ndarray) -> Part:
        uniform = self.uniform and self.uniform._replace(domain_mean=self.uniform.domain_mean[steps])
        return replace(self, scores=self.scores[steps], uniform=uniform)


def _divisors(settings: FieldFeatures, part: Part) -> np.ndarray:
    divisor = part.divisor
    if settings.balance and len(settings.fields) > 1:
        divisor = float(np.sqrt(np.nanvar(part.scores, axis=0, dtype=float).sum())) or 1
    return np.full(part.scores.shape[1], divisor, float)


def _variance(parts: Mapping[str, Part]) -> pd.DataFrame:
    rows = [(name, mode, share) for name, part in parts.items() for mode, share in enumerate(part.explained, 1)]
    table = pd.DataFrame(rows, columns=["field", "mode", "explained"])
    return table.assign(cumulative=table.groupby("field").explained.cumsum())


def _smoothness(field: Source, times: Times) -> float | None:
    """Of the first few training steps."""
    steps = np.unique(np.searchsorted(field.times.seconds, times.seconds[:8]).clip(max=len(field.times) - 1))
    each = smoothness(field.read(steps).reshape(-1, len(field.sites)), field.sites)
    return round(float(np.nanmedian(each)), 2) if np.isfinite(each).any() else None


def joined(
    settings: FieldFeatures,
    times: Times,
    parts: Mapping[str, Part],
    fields: Mapping[str, Source],
    tables: Tables | None = None,
) -> Features:
    """The fields' parts side by side, centred and scaled."""
    scores = np.hstack([part.scores for part in parts.values()])
    if settings.rescale == "none":
        divisor = np.concatenate([_divisors(settings, part) for part in parts.values()])
    else:
        divisor = spread(scores, settings.rescale)
    shift = scores.min(axis=0) if settings.rescale == "minmax" else np.nanmean(scores, axis=0, dtype=float)
    scores -= shift
    scores /= divisor
    variables: dict[str, Any] = {
        "scores": (("time", "feature"), scores),
        "score_shift": ("feature", shift),
        "score_divisor": ("feature", divisor),
    }
    owner = np.repeat(list(parts), [part.scores.shape[1] for part in parts.values()])
    for name, part in parts.items():
        variables |= part.model
        if part.uniform and getattr(settings, "detrend", None) != "area-mean":
            response = np.zeros(len(owner))
            response[owner == name] = part.uniform.response
            variables[f"domain_mean_{name}"] = ("time", part.uniform.domain_mean, {"units": fields[name].meta.units})
            variables[f"response_{name}"] = ("feature", response)
    if places := [part.places for part in parts.values() if part.places]:
        variables["feature_lat"] = ("feature", np.hstack([sites.lat for sites in places]))
        variables["feature_lon"] = ("feature", np.hstack([sites.lon for sites in places]))
    labels = [f"{name}_{number + 1}" for name, part in parts.items() for number in range(part.scores.shape[1])]
    attrs = {
        "settings": settings.model_dump_json(),
        "fields": " ".join(settings.fields),
        "latitude": np.nan_to_num(fields[settings.fields[0]].sites.lat).mean(),
        "sources": json.dumps(
            {
                name: {
                    "level": field.meta.level,
                    "filter": field.meta.filter,
                    "kind": field.meta.kind,
                    "units": field.meta.units,
                    "smoothness": _smoothness(field, times),
                }
                for name, field in fields.items()
            }
        ),
    }
    dataset = xr.Dataset(variables, {"time": times.coordinate(), "feature": labels}, attrs)
    return Features(settings, {"variance": _variance(parts), **(tables or {})}, {"features": dataset})
