"""Heights and temperatures rise everywhere as the climate warms. That is no change of circulation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import xarray as xr

from etesian.data.calendars import is_trained_day
from etesian.data.field import Meta
from etesian.data.times import DAY, Times
from etesian.data.units import is_height_or_temperature
from etesian.methods.statistics.contingency import ratio
from etesian.methods.statistics.slow import slow_part


def rises_with_warming(meta: Meta) -> bool:
    return is_height_or_temperature(meta.units) and meta.quantity != "precipitation" and meta.kind != "total"


class Shift(NamedTuple):
    """Of new data's domain mean over the years, at each step."""

    added: np.ndarray
    """Beyond the training's own on the same dates. Only this goes, so that its weather keeps its patterns."""
    shared: np.ndarray


@dataclass(frozen=True)
class DomainMean:
    """Of one field, at each step."""

    times: Times
    values: np.ndarray

    def departure(self, trained: DomainMean) -> np.ndarray:
        """From the training's mean of the same month; NaN at a time of year that the training lacks."""
        months = trained.times.month
        usual = ratio(np.bincount(months, trained.values, 13), np.bincount(months, None, 13))[self.times.month]
        return np.where(is_trained_day(self.times, trained.times), self.values - usual, np.nan)

    def slow(self, values: np.ndarray) -> np.ndarray:
        return slow_part(self.times.seconds, self.times.step, values)

    def shift(self, trained: DomainMean, biased: DomainMean | None) -> Shift:
        """The mean departure of `biased` goes with the bias, and so is no part of it."""
        own, moments, departure = _moments(self.times), _moments(trained.times), self.departure(trained)
        place = np.searchsorted(moments, own).clip(max=len(moments) - 1)
        # Among the training's own years, its dates alone tell the shift.
        is_shared, is_among = moments[place] == own, (moments[0] <= own) & (own <= moments[-1])
        others = np.where(is_among & (is_shared.sum() >= is_among.sum() / 10), np.nan, departure)
        added = self.slow(np.where(is_shared, self.values - trained.values[place], others))
        with_bias = np.nanmean(biased.departure(trained)) * self.slow(np.ones(len(own))) if biased else 0
        return Shift(added - with_bias, self.slow(departure) - added)


def _moments(times: Times) -> np.ndarray:
    """The same in any calendar."""
    return times.date * DAY + times.seconds % DAY * (times.step < DAY)


class Warming:
    """What the dataset of fitted features holds of it."""

    def __init__(self, dataset: xr.Dataset, times: Times, fields: Sequence[str]) -> None:
        self.dataset = dataset
        keys = {name: f"domain_mean_{name}" for name in fields}
        self.means = {name: DomainMean(times, dataset[key].values) for name, key in keys.items() if key in dataset}

    def training_shifts(self) -> dict[str, np.ndarray]:
        return {name: mean.slow(mean.departure(mean)) for name, mean in self.means.items()}

    def in_scores(self, shifts: Mapping[str, np.ndarray]) -> np.ndarray | None:
        """Steps × features: what uniform shifts add to the scaled scores; None if nothing."""
        added = [np.outer(shift, self.dataset[f"response_{name}"]) for name, shift in shifts.items() if shift.any()]
        return np.sum(added, axis=0) / self.dataset["score_divisor"].values if added else None
