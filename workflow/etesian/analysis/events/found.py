"""Events as they come from a field or from other events: block by block, before anything is kept."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import xarray as xr

from etesian.data.accrual import Accrual
from etesian.data.calendar_days import CalendarDays
from etesian.data.field import Meta
from etesian.data.sites import Sites
from etesian.data.times import Times
from etesian.errors import StudyError
from etesian.methods.events.exceedances import Exceedances

_OWN = "_threshold"


class Block(NamedTuple):
    """Of a range of sites."""

    threshold: np.ndarray
    """If it follows the calendar, its mean over the days that count."""
    events: Exceedances
    trouble: np.ndarray
    """With each site's percentile."""
    usual: np.ndarray
    """The mean of all its values; NaN for compound events."""

    def split(self, width: int) -> Iterator[Block]:
        """Into blocks of about so many sites at most."""
        done = 0
        for events in self.events.split(width) if self.events.width > width else [self.events]:
            sites, done = slice(done, done + events.width), done + events.width
            yield Block(self.threshold[sites], events, self.trouble[sites], self.usual[sites])


class Series(NamedTuple):
    """The values behind the events of a single site."""

    values: np.ndarray
    threshold: np.ndarray
    """For each step."""
    sign: int
    units: str
    accrual: Accrual

    def at(self, steps: np.ndarray) -> Series:
        return self._replace(values=self.values[steps], threshold=self.threshold[steps])

    def equals(self, other: Series) -> bool:
        return self[2:] == other[2:] and np.array_equal(self[:2], other[:2], equal_nan=True)


def series_dataset(series: Mapping[str, Series], times: Times) -> xr.Dataset:
    """A threshold that moves is a coordinate, and its mean the attribute."""
    variables, coords = {}, {"time": times.coordinate()}
    for name, (values, threshold, sign, units, accrual) in series.items():
        known = threshold[np.isfinite(threshold)]
        moves = len(known) and np.ptp(known)
        usual = known.mean() if moves else threshold[0]
        variables[name] = ("time", values, {"units": units, "threshold": usual, "sign": sign, **accrual.attrs()})
        if name + _OWN in series:
            raise StudyError(f"'{name}{_OWN}' takes the name of the threshold of '{name}'; rename it")
        if moves:
            coords[name + _OWN] = ("time", threshold, {"units": units})
    return xr.Dataset(variables, coords)


def series_in(dataset: xr.Dataset) -> dict[str, Series]:
    def threshold(name: str) -> np.ndarray:
        usual = np.full(dataset.sizes["time"], dataset[name].attrs["threshold"])
        return dataset[name + _OWN].values if name + _OWN in dataset.coords else usual

    return {
        str(name): Series(
            array.values,
            threshold(str(name)),
            array.attrs["sign"],
            array.attrs["units"],
            Accrual.stored_in(array.attrs),
        )
        for name, array in dataset.items()
    }


@dataclass(frozen=True)
class Found:
    times: Times
    sites: Sites
    meta: Meta
    accrual: Accrual
    sign: int
    blocks: Iterator[Block]
    series: Callable[[Block], dict[str, Series]]
    """For a single site."""
    definition: str
    reservations: tuple[str, ...] = ()
    calendar: CalendarDays | None = None
    """If the blocks have thresholds by day."""
