"""A classification, with the tables of how its classes behave in time."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from etesian.analysis.patterns.classification import Classification
from etesian.analysis.result import Result, Tables
from etesian.config.patterns import BasePatterns, TablePatterns
from etesian.data.labelled import long_table, one_row
from etesian.methods.classify.models import numbered
from etesian.methods.statistics import behaviour
from etesian.methods.statistics.contingency import ratio
from etesian.methods.statistics.judging import on_counts
from etesian.methods.statistics.significance import false_discovery_rate
from etesian.methods.statistics.transitions import preferences


class Patterns(Result):
    @cached_property
    def classification(self) -> Classification:
        return Classification.of(self.datasets["patterns"])

    @property
    def fields(self) -> list[str]:
        """The names of those that it classifies."""
        return self.datasets["patterns"].attrs.get("fields", "").split()

    def for_applying(self) -> Mapping[str, xr.Dataset]:
        return {name: self.datasets[name] for name in self.datasets if name not in ("direct", "folds")}

    def applied_with(self) -> list[tuple[str, str]]:
        return [(kind, name) for key, kind, name in self.settings.references() if key == "features"]


def fields_behind(result: Any) -> dict[str, Any]:
    """The fields that features or patterns were made from, where they are at hand."""
    found: dict[str, Any] = {}
    for kind, name in result.applied_with() if "patterns" in result.datasets else []:
        found |= fields_behind(result.inputs[kind][name])
    if "features" in result.datasets:
        for features in result.inputs.get("features", {}).values():
            found |= fields_behind(features)
    return found | dict(result.inputs.get("fields", {}))


def _transitions(moves: np.ndarray) -> pd.DataFrame:
    numbers, (expected, p) = np.arange(len(moves)) + 1, preferences(moves)
    q, chances = false_discovery_rate(p), ratio(moves, moves.sum(axis=1, keepdims=True))
    verdict = np.where(np.eye(len(moves), dtype=bool), "", on_counts(q, moves > expected))
    tests = {"expected": expected, "p": p, "q": q, "verdict": verdict}
    return long_table({"from": numbers, "to": numbers}, steps=moves, probability=chances, **tests)


def _with_names(table: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    if names == numbered(len(names)):
        return table
    keys = {"pattern": "name", "from": "from_name", "to": "to_name"}
    return table.assign(**{name: np.array(names)[table[key] - 1] for key, name in keys.items() if key in table})


def _behaviour(found: Classification) -> Tables:
    """An ensemble's members are laid end to end, with a gap between them."""
    members, count, labels = max(1, len(found.members)), found.count, found.labels.ravel()
    joined, months, years = (np.tile(steps, members) for steps in (found.times.joined, found.times.month, found.years))
    numbers, moves = np.arange(1, count + 1), behaviour.transitions(labels, joined, count)
    tables = {
        "persistence": pd.DataFrame({"pattern": numbers, **behaviour.persistence(labels, joined, count)}),
        "transitions": _transitions(moves),
    }
    for key, groups in (("month", months), ("year", years)):
        keys, steps = behaviour.counts_by(labels, groups, count)
        shares = steps / steps.sum(axis=1, keepdims=True)
        tables[f"{key}ly"] = long_table({key: keys, "pattern": numbers}, steps=steps, frequency=shares)
    whole = np.isin(keys, behaviour.whole_years(years))
    slope, low, high = behaviour.trends(keys[whole] / 10, shares[whole])
    tables["trends"] = pd.DataFrame({"pattern": numbers, "per_decade": slope, "low": low, "high": high})
    return {stem: _with_names(table, found.names) for stem, table in tables.items()}


def patterns_of(
    settings: BasePatterns, found: Classification, quality: Mapping[str, float], tables: Tables
) -> Patterns:
    """`quality` and `tables` are what the method adds to those of every classification."""
    sizes = {"classes": found.count, "empty": found.count - len(np.unique(found.labels)), "steps": found.labels.size}
    usual = {"labels": found.table(), "quality": one_row({**sizes, **quality}), **_behaviour(found)}
    return Patterns(settings, usual | tables, {"patterns": found.dataset()})


def as_given(settings: TablePatterns, given: Any) -> Patterns:
    """From a `Catalogue`."""
    found = Classification(given.times, given.labels, given.names, given.times.season_years())
    return patterns_of(settings, found, {}, {})
