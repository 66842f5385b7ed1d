"""Apply a fitted classification to other data: later years, a model, or an ensemble forecast."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from etesian.analysis.features.result import Reading, Readings
from etesian.analysis.patterns.chances import probabilities
from etesian.analysis.patterns.classification import Classification
from etesian.analysis.patterns.direct import Direct, date_columns
from etesian.analysis.patterns.fitting import FeatureClassifier, index_table
from etesian.analysis.patterns.result import Patterns, patterns_of
from etesian.analysis.result import Result, SavedModel, Tables
from etesian.analysis.running import Remember, Workspace
from etesian.config.base import Period
from etesian.config.definitions import code_named
from etesian.config.patterns import AssignedPatterns
from etesian.data.calendars import is_trained_day
from etesian.data.field import Source
from etesian.data.meeting import common_steps_of
from etesian.data.times import DAY, pace_text
from etesian.errors import StudyError
from etesian.methods.numerics.nearest import distances_to
from etesian.methods.statistics.slow import has_many_years
from etesian.methods.targeted.views import neighbours

log = logging.getLogger(__name__)
Fields = Mapping[str, Source]


@dataclass(frozen=True)
class Assignment:
    classification: Classification
    is_unusual: np.ndarray
    """Members × steps."""
    steps: int
    """Those that were read, with values or not."""
    shifts: dict[str, float]
    """The mean of what was removed from each field as warming, in the training's units."""
    tables: Tables
    model: Any
    samples: np.ndarray
    """Members × steps × features."""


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


def _shared_years(trained: Classification, new: Readings) -> Readings:
    """Over many other years than the training's, a mean departure is the change of climate and no bias."""
    times = _first(new).times
    is_shared = (times.date >= trained.times.date[0]) & (times.date <= trained.times.date[-1])
    if not has_many_years(times.seconds[~is_shared], times.step):
        return new
    if not has_many_years(times.seconds[is_shared], times.step):
        raise StudyError(
            f"remove_bias: true would take the change of climate from {trained.times.span()} to {times.span()} for a "
            "bias; drop it, or name the model's historical run: in remove_bias, or in a comparison as its historical"
        )
    return {name: Reading(field, steps[is_shared]) for name, (field, steps) in new.items()}


def _reference(settings: AssignedPatterns, trained: Classification, new: Readings, fields: Fields | None) -> Readings:
    """What the bias is taken from."""
    months = np.unique(trained.times.month).tolist()
    reference = readings_of(fields, Period(months=settings.months or months)) if fields else _shared_years(trained, new)
    if set(_first(reference).times.month) != set(months):
        raise StudyError("a bias needs the same months as the training data; take it from a longer run, or drop months")
    return reference


def _steps_seen(trained: Classification, found: Classification) -> int:
    """The training's own weather lies as far from its patterns as it did. A model's on the same dates does not."""
    steps = trained.times.containing(found.times)
    before, now = np.asarray(trained.distance)[steps[steps >= 0]], np.asarray(found.distance)[steps >= 0]
    return len(now) if 2 * np.isclose(now, before, rtol=0.05).sum() > len(now) else 0


def assigned(
    settings: AssignedPatterns,
    patterns: Patterns,
    fields: Fields,
    remove_bias: Fields | None = None,
    remember: Remember | None = None,
) -> Assignment:
    settings.check_fitted(patterns.settings)
    settings.check_fields(patterns.fields)
    trained, classifier = patterns.classification, code_named(patterns.settings.classifier)(patterns)
    if remember and isinstance(classifier, FeatureClassifier):
        classifier.features = classifier.features.remembering(remember)
    months = settings.months or np.unique(trained.times.month).tolist()
    new = readings_of(fields, Period(start=settings.start, end=settings.end, months=months))
    if classifier.removes_cycle and set(_first(new).times.month) <= set(trained.times.month):
        is_known = is_trained_day(_first(new).times, trained.times)
        if not is_known.any():
            raise StudyError(
                f"the seasonal cycle was not fitted to the days of {_first(new).times.span()}; train on them too"
            )
        new = {name: Reading(field, steps[is_known]) for name, (field, steps) in new.items()}
    reference = _reference(settings, trained, new, remove_bias) if settings.remove_bias else None
    samples = classifier.samples(new, reference, settings.warming == "keep")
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
    if samples.steady is not None and not members:
        found.steady_labels = classifier.model.assign(samples.steady[known, 0], times.joined)
    flat = by_member.reshape(-1, by_member.shape[-1])
    if trained.means is not None and trained.distance is not None:
        found.distance = distances_to(flat, trained.means, labels.ravel()).reshape(found.labels.shape)
        is_unusual = is_unusual | ~(found.distance <= trained.distance.max() * (1 + 1e-4))
    if getattr(classifier.model, "reach", 0):
        if times.pace != trained.times.pace:
            raise StudyError(f"'{settings.fitted}' has a context, and so needs steps {pace_text(trained.times.pace)}")
        if not members:
            sides = (classifier.model.assign(flat, times.joined, side) for side in (-1, 1))
            found.one_sided_labels = np.array(list(sides))
    if trained.fold_labels is not None and not members and times.calendar == trained.times.calendar:
        found.attrs["steps_seen_in_training"] = _steps_seen(trained, found)
    shifts = {f"shift_{name}": float(shift[known].mean()) for name, shift in samples.shifts.items()}
    return Assignment(
        found, is_unusual, len(known), shifts, index_table(classifier.model, flat, found), classifier.model, by_member
    )


def _out_of_season(settings: AssignedPatterns, fields: Fields, read: int) -> int:
    asked = len(_first(readings_of(fields, settings)).steps)
    if asked > read:
        log.warning(f"{asked - read} of {asked} steps lie outside the season of '{settings.fitted}', and are left out")
    return asked - read


def _direct(patterns: Patterns, assignment: Assignment, has_none: np.ndarray) -> xr.Dataset:
    """Each site's chance, without classes. `has_none` is members × steps."""
    direct, model, found = Direct(patterns.datasets["regression"]), assignment.model, assignment.classification
    times, trained = found.times, patterns.classification.times
    if (times.step < DAY) != (trained.step < DAY):
        log.warning("the new fields and the training data are not both daily; direct.nc is for steps as in training")
    dates, each = date_columns(times, trained), []
    for samples, lacks in zip(assignment.samples, has_none, strict=True):
        scores = model.scores(model.points(samples, times.joined))
        scores[lacks] = np.nan
        each.append(direct.odds(scores, dates))
    return direct.maps(each, times, found.members)


def assign(
    settings: AssignedPatterns,
    fields: Fields,
    links: Mapping[str, Result],
    workspace: Workspace,
    patterns: Any = None,
    remove_bias: Fields | None = None,
    given: SavedModel | None = None,
) -> Patterns:
    if given:
        patterns = given.patterns(settings.fitted)
        links = {given.name: given.content} if given.kind == "links" and settings.links is None else {}
    assignment = assigned(settings, patterns, fields, remove_bias, workspace.remember)
    found, is_unusual = assignment.classification, assignment.is_unusual
    if is_unusual.any():
        log.warning(
            f"{is_unusual.sum()} of {is_unusual.size} steps are unlike anything in training, "
            "and get no chance of an event; see the labels"
        )
    other_months = _out_of_season(settings, fields, assignment.steps)
    tables = {"labels": found.table().assign(unusual=is_unusual.ravel())}
    has_none = is_unusual
    if reach := int(getattr(assignment.model, "reach", 0)):
        before, after = neighbours(found.times.joined, reach)
        has_none = is_unusual | (lacks_context := after - before < 2 * reach)
        tables["labels"]["lacks_context"] = np.tile(lacks_context, len(is_unusual))
        log.warning(
            f"{lacks_context.sum()} steps at the ends of the record or beside a gap lack their context, and "
            "get no chance"
        )
    tables |= assignment.tables | probabilities(found, is_unusual, has_none, links)
    quality = {"unusual": float(is_unusual.mean()), "other_months": other_months, **assignment.shifts}
    result = patterns_of(settings, found, quality, tables)
    if "regression" in patterns.datasets:
        result.datasets = {**result.datasets, "direct": _direct(patterns, assignment, has_none)}
    return result
