"""Apply a fitted classification to other data: later years, a model, or an ensemble forecast."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from etesian.analysis.features.result import Reading, Readings
from etesian.analysis.patterns.classification import Classification
from etesian.analysis.patterns.fitting import index_table
from etesian.analysis.patterns.result import Patterns, patterns_of
from etesian.analysis.result import Result, Tables
from etesian.config.base import Period
from etesian.config.definitions import code_named
from etesian.config.patterns import AssignedPatterns
from etesian.data.field import Source
from etesian.data.meeting import common_steps_of
from etesian.data.times import DAY
from etesian.errors import StudyError
from etesian.methods.numerics.nearest import distances_to

log = logging.getLogger(__name__)
Fields = Mapping[str, Source]


@dataclass(frozen=True)
class Assignment:
    classification: Classification
    is_unusual: np.ndarray
    """Members × steps."""
    tables: Tables


def readings_of(fields: Fields, period: Period) -> Readings:
    """The steps within the period that all fields have."""
    if len({tuple(field.meta.members) for field in fields.values()}) > 1:
        raise StudyError(
            f"the new fields for {list(fields)} differ in their ensemble members, or in their order; make them the same"
        )
    times, index = common_steps_of(fields)
    chosen = times.steps_within(period)
    return {name: Reading(field, index[name][chosen]) for name, field in fields.items()}


def _first(readings: Readings) -> Reading:
    return next(iter(readings.values()))


def _probabilities(found: Classification, links: Mapping[str, Result]) -> Tables:
    """Each step's chance of an event, from its pattern and month; an ensemble also gets its mean."""
    members, times = max(1, len(found.members)), found.times
    steps = pd.DataFrame(found.rows()).assign(
        pattern=found.labels.ravel() + 1, month=np.tile(times.month, members), hour=np.tile(times.hour, members)
    )
    tables = []
    for name, link in links.items():
        chances = link.tables["probabilities"]
        if times.step >= DAY and "hour" in chances:
            raise StudyError(f"link '{name}' gives chances by the hour, and the new fields are daily; set links: []")
        table = steps.merge(chances[["region"]].drop_duplicates(), how="cross").merge(chances, how="left")
        tables.append(table.assign(link=name)[[*found.rows(), "link", "region", "probability"]])
    if not tables:
        return {}
    if found.members:
        mean = pd.concat(tables).groupby(["time", "link", "region"], sort=False, as_index=False).probability.mean()
        tables.append(mean.assign(member="mean"))
    return {"probabilities": pd.concat(tables, ignore_index=True)}


def _reference(settings: AssignedPatterns, trained: Classification, new: Readings, fields: Fields | None) -> Readings:
    """What the bias is taken from."""
    months = np.unique(trained.times.month).tolist()
    reference = readings_of(fields, Period(months=settings.months or months)) if fields else new
    if set(_first(reference).times.month) != set(months):
        raise StudyError("a bias needs the same months as the training data; take it from a longer run, or drop months")
    return reference


def _steps_seen(trained: Classification, found: Classification) -> int:
    """The training's own weather lies as far from its patterns as it did. A model's on the same dates does not."""
    steps = trained.times.containing(found.times)
    before, now = np.asarray(trained.distance)[steps[steps >= 0]], np.asarray(found.distance)[steps >= 0]
    return len(now) if 2 * np.isclose(now, before, rtol=0.05).sum() > len(now) else 0


def assigned(
    settings: AssignedPatterns, patterns: Patterns, fields: Fields, remove_bias: Fields | None = None
) -> Assignment:
    settings.check_fitted(patterns.settings)
    settings.check_fields(patterns.fields)
    trained, classifier = patterns.classification, code_named(patterns.settings.classifier)(patterns)
    months = settings.months or np.unique(trained.times.month).tolist()
    new = readings_of(fields, Period(start=settings.start, end=settings.end, months=months))
    samples = classifier.samples(new, _reference(settings, trained, new, remove_bias) if settings.remove_bias else None)
    known = samples.is_present.all(axis=1)
    if not known.any():
        raise StudyError(f"the fields {list(settings.fields.values())} have no step with values; check their sources")
    times, members = _first(new).times[known], _first(new).field.meta.members
    by_member, is_unusual = samples.values[known].swapaxes(0, 1), samples.is_unusual[known].T
    labels = np.array([classifier.model.assign(member, times.joined) for member in by_member])

    attrs: dict[str, Any] = {key: trained.attrs[key] for key in ("layout", "latitude") if key in trained.attrs}
    attrs |= {"settings": settings.model_dump_json(), "fields": " ".join(settings.fields.values())}
    years = times.season_years(attrs["latitude"] < 0)
    found = Classification(times, labels if members else labels[0], trained.names, years, attrs, members)
    flat = by_member.reshape(-1, by_member.shape[-1])
    if trained.means is not None and trained.distance is not None:
        found.distance = distances_to(flat, trained.means, labels.ravel()).reshape(found.labels.shape)
        is_unusual = is_unusual | ~(found.distance <= trained.distance.max() * (1 + 1e-4))
    if trained.fold_labels is not None and not members and times.calendar == trained.times.calendar:
        found.attrs["steps_seen_in_training"] = _steps_seen(trained, found)
    return Assignment(found, is_unusual, index_table(classifier.model, flat, found))


def assign(
    settings: AssignedPatterns,
    patterns: Patterns,
    fields: Fields,
    links: Mapping[str, Result],
    remove_bias: Fields | None = None,
) -> Patterns:
    assignment = assigned(settings, patterns, fields, remove_bias)
    found, is_unusual = assignment.classification, assignment.is_unusual
    if is_unusual.any():
        log.warning(f"{is_unusual.sum()} of {is_unusual.size} steps are unlike anything in training; see the labels")
    tables = {"labels": found.table().assign(unusual=is_unusual.ravel())}
    tables |= assignment.tables | _probabilities(found, links)
    return patterns_of(settings, found, {"unusual": float(is_unusual.mean())}, tables)
