"""The results that can be saved, and applied to other data."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from etesian.analysis.composites import composites
from etesian.analysis.patterns.assignment import readings_of
from etesian.analysis.patterns.result import fields_behind
from etesian.analysis.result import SavedModel
from etesian.api.calls import Call, plain
from etesian.api.fields import as_field
from etesian.api.presenting import dates
from etesian.api.results import Result
from etesian.api.solving import solved
from etesian.config.base import Period
from etesian.errors import StudyError
from etesian.methods.numerics.parallel import one_blas_thread
from etesian.stages.models import save_model

HAVE_SEEN_EVENTS = "fitted_to_events"
"""Marks labels whose skill cannot be judged without the fits that leave out each year."""


def add_composites(patterns: Any, fields: Mapping[str, Any] | None = None) -> Any:
    """Of these fields; or of those that it classifies, unless it has composites already."""
    if fields is None and "composites" in patterns.datasets:
        return patterns
    if fields is None:
        fields = {name: field for name, field in fields_behind(patterns).items() if name in patterns.fields}
    made = composites(patterns, fields, True, patterns.settings.anomalies_from, patterns.settings.examples)
    patterns.tables, patterns.datasets = {**patterns.tables, **made.tables}, {**patterns.datasets, **made.datasets}
    return patterns


def by_name(fields: Any, trained: list[str]) -> Mapping[str, Any]:
    """One field needs no name."""
    if isinstance(fields, xr.Dataset):
        return {name: fields[name] for name in trained if name in fields}
    return fields if isinstance(fields, Mapping) else dict.fromkeys(trained[:1], fields)


def _new_call() -> Call:
    return Call(lambda _, thing, fallback: as_field(thing, fallback))


class Fitted(Result):
    def as_saved(self) -> SavedModel:
        return SavedModel(self.kind, self.name, self.content, self.is_synthetic)

    def save(self, path: str | PathLike) -> None:
        """Write it to one NetCDF file, which `etesian.load` opens anywhere, without the training data.

        Parameters
        ----------
        path : str or Path
            A file that is there is replaced.
        """
        if self.kind in (Patterns.kind, Link.kind):
            add_composites(self.content.patterns if self.kind == Link.kind else self.content)
        save_model(self.kind, self.name, self.content, self.is_synthetic, Path(path).expanduser())


class Features(Fitted):
    """From `extract_features`. ``table`` has each mode's share of the variance, and ``maps`` the EOFs."""

    kind, main_table, main_maps = "features", "variance", "features"

    @property
    def scores(self) -> xr.DataArray:
        """Time × feature."""
        coords = {"time": dates(self.content.times), "feature": self.content.dataset["feature"].values}
        return xr.DataArray(self.content.scores.copy(), coords, name="scores")

    def transform(self, fields: Any, **period: Any) -> xr.DataArray:
        """The scores of other data, regridded and prepared as the training data were.

        Parameters
        ----------
        fields : mapping
            For each training field's name, the new field.
        **period
            ``start``, ``end`` and ``months``. By default, the months of the training.

        Returns
        -------
        DataArray
            Time × feature, with members between them for an ensemble. Steps without values are NaN.
        """
        trained = self.content.described.fields
        given = by_name(fields, trained)
        if set(given) != set(trained):
            raise StudyError(f"fields must map exactly the fields that '{self.name}' was trained on: {trained}")
        months = np.unique(self.content.times.month)
        new = {name: as_field(given[name], name).content for name in trained}
        readings = readings_of(new, Period.model_validate(plain({"months": months, **period})))
        with one_blas_thread():
            samples = self.content.transform(readings)
        first = readings[trained[0]]
        coords = {"time": dates(first.times), "feature": self.content.dataset["feature"].values}
        values = np.where(samples.is_present[..., None], samples.values, np.nan)
        scores = xr.DataArray(values, coords, ("time", "member", "feature"), "scores")
        members = first.field.meta.members
        return scores.assign_coords(member=members) if members else scores.squeeze("member")

    def headline(self) -> str:
        content = self.content
        size = f"{content.dataset.sizes['feature']} by {content.settings.method}"
        return f"{size} of {', '.join(content.described.fields)}; {len(content.times):,} steps, {content.times.span()}"

    def _shown(self) -> pd.DataFrame:
        return (
            self.table.groupby("field", sort=False)
            .agg(modes=("mode", "size"), explained=("explained", "sum"))
            .reset_index()
        )


def assign(
    patterns: Patterns, fields: Any, links: Mapping[str, Any], name: str | None, keywords: Mapping[str, Any]
) -> Patterns:
    if "links" in keywords:
        raise StudyError("for the chances of events, call the link's own predict")
    call, trained = _new_call(), patterns.content.fields
    settings = {**keywords, "method": "assign", "patterns": patterns.name, "links": list(links)}
    settings["fields"] = call.standing_in(by_name(fields, trained))
    if not isinstance(bias := keywords.get("remove_bias", False), bool):
        settings["remove_bias"] = call.standing_in(by_name(bias, trained), "reference_")
    call.inputs |= {"patterns": {patterns.name: patterns.content}, "links": dict(links)}
    call.is_synthetic |= patterns.is_synthetic
    return solved(Patterns, name or f"{patterns.name}_assigned"[-80:], settings, call)


class Patterns(Fitted):
    """From `classify`. ``table`` has each step's pattern and distance, and ``maps`` the composites."""

    kind, main_table, main_maps = "patterns", "labels", "composites"

    @property
    def labels(self) -> pd.Series:
        """Each step's pattern, from 1, by time; for an ensemble, by time and member."""
        found = self.content.classification
        if found.members:
            return self.table.set_index(["time", "member"]).pattern
        labels = pd.Series(found.labels + 1, dates(found.times), name="pattern")
        if found.fold_labels is not None or found.attrs.get("steps_seen_in_training"):
            labels.attrs[HAVE_SEEN_EVENTS] = True
        return labels

    @property
    def names(self) -> pd.Series:
        """Each pattern's name, by its number."""
        names = self.content.classification.names
        return pd.Series(names, pd.RangeIndex(1, len(names) + 1, name="pattern"), name="name")

    @property
    def composites(self) -> xr.Dataset:
        """Each field's mean and anomaly for each pattern."""
        return self.maps

    @property
    def explained(self) -> pd.DataFrame:
        """The share of each field's variance that the patterns explain."""
        return self._table("explained")

    def complete(self) -> Any:
        return add_composites(self.content)

    def predict(self, fields: Any, *, name: str | None = None, **settings: Any) -> Patterns:
        """Classify other data: later years, a model, or an ensemble.

        Parameters
        ----------
        fields : mapping
            For each training field's name, the new field, on any grid that covers the training's.
        name : str, optional
        **settings
            ``start``, ``end``, ``months`` (the training's by default) and the other keys of ``assign``.

        Returns
        -------
        Patterns
            Its ``table`` marks the steps that are unlike anything in training.
        """
        return assign(self, fields, {}, name, settings)

    def headline(self) -> str:
        found = self.content.classification
        return f"{found.count} by {self.content.settings.method}; {len(found.times):,} steps, {found.times.span()}"

    def _shown(self) -> pd.DataFrame:
        return self._table("persistence")


class Link(Fitted):
    """From `link`. ``table`` has the events in each pattern and region, ``skill`` the held-out skill, and ``maps``
    each site's lift."""

    kind, main_table, main_maps = "links", "table", "maps"

    @property
    def patterns(self) -> Patterns:
        """The classification; of a sweep, the size with the best held-out skill."""
        return Patterns(self.content.chosen, self.content.patterns, self.is_synthetic)

    def predict(self, fields: Any, *, name: str | None = None, **settings: Any) -> Patterns:
        """The patterns of other data, and the chance of an event that each step brings.

        Parameters
        ----------
        fields, name, **settings
            As for `Patterns.predict`.

        Returns
        -------
        Patterns
            With ``labels``, and with ``probabilities`` for each step and region.
        """
        return assign(self.patterns, fields, {self.name: self.content}, name, settings)

    def headline(self) -> str:
        overall = self._table("skill").iloc[-1]
        interval = f"{overall.brier_skill:.3f} ({overall.skill_low:.3f} to {overall.skill_high:.3f})"
        return f"{self.content.settings.events} by {self.content.chosen}, with a held-out Brier skill of {interval}"

    def _shown(self) -> pd.DataFrame:
        return self.table.query("region == 'all'")[
            ["pattern", "steps", "lift_adjusted", "lift_low", "lift_high", "q", "verdict"]
        ]


class Forecast(Fitted):
    """From `forecast`. ``table`` has each step, ``errors`` the scores on the test, and ``maps`` the fields."""

    kind, main_table, main_maps = "forecasts", "steps", "forecast"

    def predict(self, predictors: Any, *, name: str | None = None, **period: Any) -> Forecast:
        """Forecast the targets from new predictors.

        Parameters
        ----------
        predictors : mapping
            For each predictor's name, the new field.
        name : str, optional
        **period
            ``start``, ``end`` and ``months``.

        Returns
        -------
        Forecast
            Its ``maps`` hold each target and its spread.
        """
        call = _new_call()
        new = call.standing_in(by_name(predictors, list(self.content.settings.predictors)))
        call.inputs["forecasts"] = {self.name: self.content}
        call.is_synthetic |= self.is_synthetic
        settings = {**period, "method": "apply", "forecast": self.name, "predictors": new}
        return solved(Forecast, name or f"{self.name}_applied"[-80:], settings, call)

    def headline(self) -> str:
        return f"from {', '.join(self.content.settings.predictors)}; {len(self.table):,} steps"

    def _shown(self) -> pd.DataFrame:
        return self._table("errors") if "errors" in self.content.tables else self.table
