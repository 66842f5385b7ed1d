"""Events summed up: maps of their thresholds and rates, and their course through the months and the years."""

import logging
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from etesian.analysis.events.found import Block, Found
from etesian.analysis.events.soundness import Trouble, check_thresholds
from etesian.analysis.result import Tables
from etesian.config.events import EventsNode
from etesian.data.calendar_days import CalendarDays
from etesian.data.clocks import on_one_clock
from etesian.data.event_record import EventRecord
from etesian.data.labelled import long_table, on_sites
from etesian.data.sites import Sites
from etesian.data.times import DAY, HOUR, SEASONS, Times
from etesian.errors import StudyError
from etesian.methods.events.exceedances import Exceedances
from etesian.methods.numerics.parallel import slices
from etesian.methods.statistics.contingency import ratio

log = logging.getLogger(__name__)
HELD_VALUES = 2**24
"""Larger stacks of maps are computed piece by piece, as they are used or written."""


class Periods(NamedTuple):
    """Each step's year and month, as one number from 0."""

    years: np.ndarray
    of_step: np.ndarray

    @classmethod
    def of(cls, times: Times) -> Periods:
        years, year = np.unique(times.season_years(southern=True), return_inverse=True)
        return cls(years, 12 * year + times.month - 1)


class Summary(NamedTuple):
    """Sites run along the last axis."""

    threshold: np.ndarray
    trouble: np.ndarray
    usual: np.ndarray
    mean: np.ndarray
    counts: np.ndarray
    observed: np.ndarray


class Amounts(NamedTuple):
    """What the events' values add to a total."""

    times: Times
    sites: Sites
    factors: np.ndarray
    units: str
    has_bridges: bool

    def sums(self, events: Exceedances, threshold: np.ndarray, plain: np.ndarray, groups: np.ndarray) -> np.ndarray:
        """Groups of steps × sites. `plain` are those of the values as they are."""
        held = on_one_clock(events.without_bridges(threshold) if self.has_bridges else events, self.times, self.sites)
        if held is events and not np.ptp(self.factors):
            return plain * self.factors[0]
        return (
            replace(held, values=held.values * self.factors[held.steps].astype(np.float32))
            .totals(groups, len(plain))
            .total
        )


class Tally:
    """Takes the blocks as they come."""

    def __init__(self, found: Found, has_bridges: bool) -> None:
        factors = found.accrual.factors(found.times.lengths / HOUR)
        self.amounts = Amounts(found.times, found.sites, factors, found.accrual.sum_units(), has_bridges)
        self.found, self.periods, self.parts, self.done = found, Periods.of(found.times), list[Summary](), 0
        self.by_period = np.zeros((3, len(self.periods.years), 12))
        """Observed steps, events and their values, by area."""
        self.area_by_year = np.zeros(len(self.periods.years))
        self.by_day = np.zeros((2, len(found.calendar or ())))
        """Thresholds times their areas, and those areas."""

    def add(self, block: Block) -> Exceedances:
        events, years = block.events, len(self.periods.years)
        area = self.found.sites.area[self.done : self.done + events.width]
        totals = events.totals(self.periods.of_step, 12 * years)
        amounts = self.amounts.sums(events, block.threshold, totals.total, self.periods.of_step)
        self.by_period += np.reshape([part @ area for part in totals._replace(total=amounts)], (3, years, 12))
        self.area_by_year += totals.observed.reshape(years, 12, -1).any(axis=1) @ area
        if self.found.calendar:
            self.by_day += [area @ np.nan_to_num(events.by_day), area @ np.isfinite(events.by_day)]
        counts, observed = np.diff(events.offsets), totals.observed.sum(axis=0)
        mean = ratio(totals.total.sum(axis=0), counts)
        self.parts.append(Summary(block.threshold, block.trouble, block.usual, mean, counts, observed))
        self.done += events.width
        return events

    def summary(self) -> Summary:
        return Summary(*map(np.hstack, zip(*self.parts, strict=True)))

    def edges(self) -> np.ndarray:
        return np.cumsum([0, *(len(part.counts) for part in self.parts)])

    def maps(self, settings: EventsNode) -> xr.Dataset:
        summary, sites, units = self.summary(), self.found.sites, self.found.meta.units
        if not summary.observed.any() and (summary.trouble != Trouble.THIN_BASE).all():
            raise StudyError(f"{settings.in_words()}: there are no values in the chosen period; check the source")
        observed, events, _ = self.by_period.sum(axis=(1, 2))
        rate = float(ratio(events, observed))
        log.info(f"{rate:.2%} of observed site-steps are events")
        doubts = check_thresholds(settings, summary.threshold, summary.trouble, rate, units, self.found.reservations)
        maps = {
            "threshold": on_sites(np.where(summary.observed > 0, summary.threshold, np.nan), sites, units=units),
            "mean": on_sites(summary.mean, sites, units=units, long_name="mean of the values beyond the threshold"),
            "overall_mean": on_sites(summary.usual, sites, units=units, long_name="mean of all values"),
            "rate": on_sites(ratio(summary.counts, summary.observed), sites, units="1"),
        }
        attrs = {"definition": self.found.definition + doubts, "event_rate": rate, "sign": self.found.sign}
        return xr.Dataset(
            maps,
            attrs=attrs
            | self.found.accrual.attrs()
            | {
                "has_bridges": int(self.amounts.has_bridges),
                "calendar": self.found.times.calendar,
                "settings": settings.model_dump_json(),
            },
        )

    def tables(self) -> Tables:
        observed, events, _ = self.by_period.sum(axis=1)
        area = self.found.sites.area @ (self.summary().observed > 0)
        by_month = {"events": events / area, "rate": ratio(events, observed), "share": ratio(events, events.sum())}
        monthly = pd.DataFrame({"month": np.arange(1, 13), **by_month})
        tables = {"monthly": monthly, "seasonal": _by_season(monthly), "yearly": self._yearly()}
        if calendar := self.found.calendar:
            dates = {key: values[:, None] for key, values in calendar.dates().items()}
            axes = {"dayofyear": np.arange(calendar.days) + 1, "hour": calendar.hours}
            table = long_table(axes, **dates, threshold=ratio(*self.by_day).reshape(calendar.days, -1))
            table = table.dropna().reset_index(drop=True)
            tables["threshold_by_day"] = table if len(calendar.hours) > 1 else table.drop(columns="hour")
        return tables

    def _yearly(self) -> pd.DataFrame:
        """Of a site with values in that year, on average."""
        (observed, events, total), times, year = (
            self.by_period.sum(axis=2),
            self.found.times,
            self.periods.of_step // 12,
        )
        step_days = np.bincount(year, times.lengths / DAY) / np.bincount(year)
        each = {"events": events, "total": total, "observed_days": observed * step_days}
        columns = {key: ratio(values, self.area_by_year) for key, values in each.items()}
        return pd.DataFrame({"year": self.periods.years, "rate": ratio(events, observed), **columns}).assign(
            units=self.amounts.units
        )


def _by_season(monthly: pd.DataFrame) -> pd.DataFrame:
    observed = monthly[monthly.rate.notna()]
    sums = observed[["events", "share"]].groupby(observed.month % 12 // 3).sum()
    return sums.set_axis(pd.Index(np.array(SEASONS)[sums.index], name="season")).reset_index()


def _stack(
    record: EventRecord, make: Callable[[slice, Exceedances], np.ndarray], axes: dict[str, np.ndarray]
) -> xr.DataArray:
    """`make` gives a block's values, with sites along the last axis."""
    sites, lengths = record.sites, tuple(map(len, axes.values()))
    one_map = on_sites(np.zeros(len(sites), np.float32), sites)
    row_length = one_map.size // len(one_map)
    cells = sites.in_map

    def piece(rows: slice) -> np.ndarray:
        values = np.full((*lengths, (rows.stop - rows.start) * row_length), np.nan, np.float32)
        start, stop = np.searchsorted(cells, [rows.start * row_length, rows.stop * row_length]).tolist()
        if start < stop:
            parts = [make(own, events)[..., inside] for own, inside, events in record.between(start, stop)]
            values[..., cells[start:stop] - rows.start * row_length] = np.concatenate(parts, -1).reshape(*lengths, -1)
        return values.reshape(*lengths, -1, *one_map.shape[1:])

    pieces = slices(len(one_map), HELD_VALUES // (row_length * int(np.prod(lengths))))
    if len(pieces) == 1:
        data = piece(pieces[0])
    else:
        import dask.array

        shapes = [(*lengths, rows.stop - rows.start, *one_map.shape[1:]) for rows in pieces]
        delayed = [dask.delayed(piece, pure=False)(rows) for rows in pieces]
        lazy = [dask.array.from_delayed(*pair, np.float32) for pair in zip(delayed, shapes, strict=True)]
        data = dask.array.concatenate(lazy, axis=len(lengths))
    return xr.DataArray(data, axes | dict(one_map.coords), (*axes, *one_map.dims))


def yearly_maps(record: EventRecord, amounts: Amounts, threshold: np.ndarray) -> xr.Dataset:
    years, of_step = Periods.of(record.times)

    def make(sites: slice, events: Exceedances) -> np.ndarray:
        observed, count, total = events.totals(of_step // 12, len(years))
        total = amounts.sums(events, threshold[sites], total, of_step // 12)
        return np.where(observed > 0, [ratio(count, observed), count, total], np.nan)

    stack = _stack(record, make, {"quantity": np.array(["rate", "events", "total"]), "year": years})
    maps = stack.to_dataset("quantity")
    maps["total"].attrs = {"units": amounts.units, "long_name": "sum of the values beyond the threshold"}
    return maps


def thresholds_by_day(record: EventRecord, calendar: CalendarDays) -> xr.Dataset:
    """Those of the years outside the base."""
    axes = {"dayofyear": np.arange(calendar.days) + 1, "hour": calendar.hours}
    stack = _stack(record, lambda _, events: events.by_day.T, axes).assign_attrs(units=record.units)
    stack = stack.assign_coords({key: ("dayofyear", values) for key, values in calendar.dates().items()})
    return xr.Dataset({"threshold": stack if len(calendar.hours) > 1 else stack.squeeze("hour", drop=True)})
