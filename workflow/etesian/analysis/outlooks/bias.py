"""A forecast's mean error in the features, by lead and time of year, from hindcasts."""

from calendar import month_name
from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from etesian.analysis.outlooks.extents import Extent, shortfalls
from etesian.analysis.outlooks.sampling import Sampled, Sampler
from etesian.analysis.outlooks.soundness import foreign_starts, refuse_far
from etesian.data.forecast import ForecastField
from etesian.data.times import HOUR
from etesian.errors import StudyError, naming
from etesian.methods.numerics.nearest import group_means, group_sums
from etesian.methods.statistics.contingency import ratio
from etesian.sources.forecasts.derived import shared_starts

FEWEST_STARTS = 10
MOST_UNUSUAL = 0.1
"""With a larger share of unusual maps, the hindcasts have a bias outside the features."""


class _Errors(NamedTuple):
    """Summed over the starts that share a year, a month and a lead."""

    keys: np.ndarray
    sums: np.ndarray
    """Their number, their squared sizes, and then the errors in each feature."""


class _Checked(NamedTuple):
    errors: _Errors
    maps: int
    unusual: int
    foreign: str | None
    extents: list[Extent]


class ByLead(NamedTuple):
    leads: np.ndarray
    starts: np.ndarray
    bias: np.ndarray
    """Leads × features."""


class Bias:
    def __init__(self, sampler: Sampler, hindcasts: Mapping[str, ForecastField], leaves_year_out: bool) -> None:
        self.sampler, self.clock, self.leaves_year_out = sampler, sampler.clock, leaves_year_out
        try:
            self.truth = sampler.classifier.training_samples()
        except StudyError:
            raise StudyError(
                "remove_bias needs the training's scores, which this model.nc lacks; use its link in place of model"
            ) from None
        times = self.clock.record
        self.usual = group_means(np.nan_to_num(self.truth), times.month * 24 + times.hour, 13 * 24)
        with naming("remove_bias"):
            parts: list[_Checked] = list(sampler.each(hindcasts, shared_starts(hindcasts).seconds, self._checked))
            if not parts:
                raise StudyError("no hindcast reaches into the training's season; give ones that do")
            self.reaches_outside = sum(one.unusual for one in parts) > MOST_UNUSUAL * sum(one.maps for one in parts)
            """Whether a part of the bias lies outside the features, where it stays and makes maps look foreign."""
            if not self.reaches_outside and (foreign := next((one.foreign for one in parts if one.foreign), None)):
                raise StudyError(foreign)
            shortfalls((extent for one in parts for extent in one.extents), sampler.refuses_gaps, hindcasts.values())
        keys, self.sums = (np.concatenate(arrays) for arrays in zip(*(one.errors for one in parts), strict=True))
        self.year, self.month, self.lead = keys.T
        self.by_lead = cache(self._by_lead)

    def _seasons(self, sampled: Sampled) -> tuple[np.ndarray, np.ndarray]:
        """Each start's year and month, by its first step within the season."""
        stamps = np.take_along_axis(sampled.batch.stamps, sampled.is_in_season.argmax(axis=1)[:, None], axis=1)
        times = self.clock.at(stamps)
        return self.clock.seasons(times, self.sampler.trained.attrs["latitude"] < 0), times.month

    def _checked(self, sampled: Sampled) -> _Checked:
        """One broken map would spoil the mean error of many starts."""
        is_present, farness = sampled.is_present, np.zeros(sampled.is_present.shape)
        if len(samples := sampled.values[is_present]):
            labels = self.sampler.classifier.model.assign(samples, np.zeros(len(samples), bool))
            farness[is_present] = self.sampler.farness(samples, labels)
        refuse_far(sampled.batch, farness)
        foreign = foreign_starts(sampled.batch, sampled.foreignness, is_present)
        return _Checked(self._errors(sampled), len(samples), int(sampled.is_unusual.sum()), foreign, sampled.extents())

    def _errors(self, sampled: Sampled) -> _Errors:
        """Against the training's weather of the same step where it has that, and else against its month's mean."""
        members = sampled.is_present.sum(axis=1)
        start, lead = np.nonzero(members)
        mean = sampled.values.sum(axis=1, where=sampled.is_present[..., None], dtype=float)[start, lead]
        times = self.clock.at(sampled.batch.stamps[start, lead])
        step = self.clock.record.containing(times)
        truth = np.where(step[:, None] >= 0, self.truth[step], self.usual[times.month * 24 + times.hour])
        errors = np.nan_to_num(mean / members[start, lead, None] - truth)
        year, month = self._seasons(sampled)
        keys, group = np.unique(
            np.c_[year[start], month[start], sampled.batch.leads[lead]], axis=0, return_inverse=True
        )
        return _Errors(
            keys, group_sums(np.c_[np.ones(len(errors)), np.vecdot(errors, errors), errors], group, len(keys))
        )

    def _by_lead(self, year: int | None, month: int) -> ByLead:
        """From this month and its neighbours. As far as the mean error may be chance, it is drawn toward zero."""
        is_used = ((self.month - month + 1) % 12 <= 2) & (self.year != year)
        leads, place = np.unique(self.lead[is_used], return_inverse=True)
        sums = group_sums(self.sums[is_used], place, len(leads))
        if not (is_enough := sums[:, 0] >= FEWEST_STARTS).any():
            raise StudyError(
                f"remove_bias needs {FEWEST_STARTS} hindcasts that start within a month of {month_name[month]}"
                f"{' in other years' * (year is not None)}, and has {sums[:, 0].max(initial=0):.0f}; give it more"
            )
        (count, squares), mean = sums[is_enough, :2].T, sums[is_enough, 2:] / sums[is_enough, :1]
        size = np.vecdot(mean, mean)
        noise = (squares / count - size) / (count - 1)
        return ByLead(leads[is_enough], count, mean * np.nan_to_num(1 - ratio(noise, size)).clip(0, 1)[:, None])

    def of(self, sampled: Sampled) -> np.ndarray:
        """Starts × leads × features."""
        leads, found = sampled.batch.leads, np.zeros((*sampled.batch.stamps.shape, self.truth.shape[1]), np.float32)
        seasons, is_needed = np.transpose(self._seasons(sampled)), sampled.is_present.any(axis=1)
        for year, month in np.unique(seasons[is_needed.any(axis=1)], axis=0).tolist():
            own, known = (
                (seasons == (year, month)).all(axis=1),
                self.by_lead(year if self.leaves_year_out else None, month),
            )
            if (last := leads[is_needed[own].any(axis=0)].max()) > known.leads[-1] + self.clock.step:
                raise StudyError(
                    f"remove_bias: the forecast reaches to {last / HOUR:g} h, and enough hindcasts only to "
                    f"{known.leads[-1] / HOUR:g} h; give it longer ones"
                )
            found[own] = np.transpose([np.interp(leads, known.leads, feature) for feature in known.bias.T])
        return found

    def table(self) -> pd.DataFrame:
        """From all years, as a share of a typical step's departure from the mean."""
        typical, tables = np.sqrt(np.nanvar(self.truth, axis=0).sum()), []
        for month in np.unique(self.month).tolist():
            try:
                leads, starts, bias = self.by_lead(None, month)
            except StudyError:
                continue  # no start of the outlook has needed that month
            size = np.linalg.norm(bias, axis=1) / typical
            tables.append(
                pd.DataFrame({"month": month, "lead": leads / HOUR, "starts": starts.astype(int), "bias": size})
            )
        return pd.concat(tables, ignore_index=True)
