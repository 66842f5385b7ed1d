"""Gives a new fit the numbers and names of an earlier one, and says how far each pattern has moved."""

import logging
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from etesian.analysis.patterns.anchors import Anchors
from etesian.analysis.patterns.assignment import Assignment, assigned
from etesian.analysis.patterns.classification import Classification
from etesian.analysis.patterns.result import Patterns, fields_behind, patterns_of
from etesian.config.patterns import AssignedPatterns
from etesian.data.meeting import meeting
from etesian.errors import StudyError, naming
from etesian.methods.classify.models import confusion, squared_distances
from etesian.methods.numerics.nearest import group_means
from etesian.methods.statistics.contingency import ratio

log = logging.getLogger(__name__)
NO_REGIME = "none"


def _by_earlier(earlier: Patterns, patterns: Patterns) -> Assignment:
    """The new training steps, as the earlier model sees them."""
    fields, wanted = fields_behind(patterns), earlier.fields
    names = dict(zip(wanted, patterns.fields if len(wanted) == len(patterns.fields) == 1 else wanted, strict=True))
    if not set(names.values()) <= set(patterns.fields):
        raise StudyError(f"it was trained on {wanted}, and these patterns on {patterns.fields}; give them the same")
    if "features" not in earlier.inputs:
        raise StudyError("its patterns were not fitted to features; give the model of a classification that was")
    settings = AssignedPatterns(method="assign", model=patterns.settings.match, fields=names)
    return assigned(settings, earlier, {old: fields[new] for old, new in names.items()})


def _numbers(shared: np.ndarray, new: list[str], old: list[str]) -> np.ndarray:
    """For each new class, its label: so that the most steps keep theirs. The class without a regime stays last."""
    paired = shared[: len(new) - (new[-1] == NO_REGIME), : len(old) - (old[-1] == NO_REGIME)]
    if paired.shape[0] < paired.shape[1]:
        raise StudyError(f"it has {len(old)} patterns, and {len(new)} cannot keep all their numbers; fit as many")
    rows, columns = linear_sum_assignment(paired, maximize=True)
    numbers = np.full(len(new), -1)
    numbers[rows] = columns
    numbers[numbers < 0] = np.arange(len(columns), len(new))
    return numbers


def renumbered_to(found: Classification, numbers: np.ndarray, names: list[str]) -> Classification:
    order, changes = np.argsort(numbers), {}
    for key in ("labels", "fold_labels", "steady_labels", "one_sided_labels"):
        if (labels := getattr(found, key)) is not None:
            changes[key] = numbers[labels].astype(labels.dtype)
    for key, axis in (("means", 0), ("places", 0), ("membership", -1)):
        if (values := getattr(found, key)) is not None:
            changes[key] = values.take(order, axis)
    return replace(found, names=names, numbers=numbers, **changes)


def relabelled(patterns: Patterns, found: Classification, **tables: pd.DataFrame) -> Patterns:
    """With another classification of the same steps, and all that follows from it."""
    result = patterns_of(patterns.settings, found, {}, {})
    result.tables = {**patterns.tables, **result.tables, "quality": patterns.tables["quality"], **tables}
    result.datasets, result.inputs = {**patterns.datasets, **result.datasets}, patterns.inputs
    return result


def _movement(earlier: Patterns, seen: np.ndarray, labels: np.ndarray) -> dict[str, np.ndarray]:
    """Of each earlier class's mean, in the earlier features."""
    old, features = earlier.classification, earlier.inputs["features"][earlier.settings.features]
    before = (
        group_means(features.scores, old.labels, old.count) if "scores" in features.dataset else np.asarray(old.means)
    )
    now = group_means(seen, np.where(labels < old.count, labels, -1), old.count)
    apart = np.sqrt(np.where(np.eye(old.count, dtype=bool), np.inf, squared_distances(before, before)))
    sizes = np.linalg.norm(before, axis=1) * np.linalg.norm(now, axis=1)
    return {
        "moved": ratio(np.linalg.norm(now - before, axis=1), np.fmin.reduce(apart, axis=1)),
        "correlation": ratio(np.vecdot(before, now), sizes),
    }


def matched(patterns: Patterns, anchors: Anchors) -> Patterns:
    found = patterns.classification
    with naming(f"match {patterns.settings.match}"):
        earlier = anchors.match.patterns("it")
        assignment, old = _by_earlier(earlier, patterns), earlier.classification
        steps, theirs = meeting(found.times, assignment.classification.times)
        as_before, size = assignment.classification.labels[theirs], max(found.count, old.count)
        numbers = _numbers(confusion(found.labels[steps], as_before, size), found.names, old.names)
    kept_names = [name for name in old.names if name != NO_REGIME]
    names = kept_names + found.names[len(kept_names) :]
    found = renumbered_to(found, numbers, names)
    labels, known = found.labels[steps], len(kept_names)
    columns = {
        **_movement(earlier, assignment.samples[0, theirs], labels),
        "kept": ratio(
            np.bincount(as_before, labels == as_before, old.count), np.bincount(as_before, minlength=old.count)
        ),
        "frequency_before": old.legend().frequency.values,
    }
    table = pd.DataFrame({"pattern": np.arange(found.count) + 1, "name": names})
    table = table.join(pd.DataFrame(columns).head(known)).assign(frequency=found.legend().frequency.values)
    if changed := table.name[table.kept < 0.5].tolist():
        log.warning(f"the patterns {changed} hold under half of the steps that they would have before; see match.csv")
    tables = {"match": table}
    if "index" in patterns.tables:
        index = patterns.tables["index"]
        index = index.assign(pattern=numbers[index.pattern - 1] + 1)
        tables["index"] = index.sort_values(["time", "pattern"], ignore_index=True)
    result = relabelled(patterns, found, **tables)
    if "regression" in result.datasets:
        result.datasets = {
            **result.datasets,
            "regression": result.datasets["regression"].isel(pattern=np.argsort(numbers)),
        }
    return result
