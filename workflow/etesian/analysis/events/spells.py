"""The catalogue of a single series' spells."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from etesian.analysis.events.found import Series
from etesian.analysis.result import Tables
from etesian.data.accrual import Accrual
from etesian.data.calendars import timeline_of
from etesian.data.exposure import record_years, return_periods
from etesian.data.times import DAY, HOUR, Times
from etesian.methods.events.exceedances import Exceedances
from etesian.methods.events.spells import Timeline, find_spells


@dataclass(frozen=True)
class Spells:
    """Of a single series."""

    sizes: np.ndarray
    """The event steps in each."""
    step_hours: np.ndarray
    """How long each event step lasts."""
    hole_hours: np.ndarray
    """How long the record is missing before each, within its spell."""

    @classmethod
    def at(cls, steps: np.ndarray, timeline: Timeline) -> Spells:
        (starts, sizes), holes = find_spells(steps, timeline), timeline.holes[steps]
        holes[starts] = 0
        return cls(sizes, (timeline.ends[steps] - timeline.begins[steps]) / HOUR, holes / HOUR)

    @classmethod
    def of_each(cls, events: Exceedances, times: Times) -> Iterator[Spells]:
        """Site after site. One with gaps may keep to a clock of its own."""
        observed, common = events.on_each_step(len(times)).observed.T, timeline_of(times)
        for is_observed, steps in zip(observed, np.split(events.steps, events.offsets[1:-1]), strict=True):
            if is_observed.all() or not len(steps):
                yield cls.at(steps, common)
            else:
                own = np.flatnonzero(is_observed)
                yield cls.at(np.searchsorted(own, steps), timeline_of(times.of_site(own)))

    @classmethod
    def of(cls, events: Exceedances, times: Times) -> Spells:
        return next(cls.of_each(events, times))

    @property
    def firsts(self) -> np.ndarray:
        """Where each begins among the event steps."""
        return np.cumsum(self.sizes) - self.sizes

    def weights(self, accrual: Accrual, hours: float) -> np.ndarray:
        """What each event step's value counts for: as an amount, or else in units of so many hours."""
        return accrual.factors(self.step_hours) if accrual.is_amount else self.step_hours / hours

    @property
    def number(self) -> np.ndarray:
        """Each event step's spell."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    @property
    def hours(self) -> np.ndarray:
        return np.bincount(self.number, self.step_hours + self.hole_hours).round(6)


def _return_periods(found: Spells, years: float) -> pd.DataFrame:
    lengths, counts = np.unique(found.hours, return_counts=True)
    reaching = np.cumsum(counts[::-1])[::-1]
    period = return_periods(years, reaching)
    columns = {"years": period.value, "low": period.low, "high": period.high}
    return pd.DataFrame({"at_least_hours": lengths, "spells": reaching, **columns})


def spell_tables(events: Exceedances, times: Times, series: dict[str, Series]) -> Tables:
    found, text = Spells.of(events, times), np.array(times.text())
    start, end = events.steps[found.firsts], events.steps[np.cumsum(found.sizes) - 1]
    spells = pd.DataFrame({"start": text[start], "end": text[end], "steps": found.sizes, "hours": found.hours})
    spells["missing_hours"], deficits = np.bincount(found.number, found.hole_hours), {}
    for name, values in series.items():
        beyond = np.maximum(values.sign * (values.values - values.threshold)[events.steps], 0)
        deficits[f"deficit_{name}"] = np.bincount(found.number, beyond * found.weights(values.accrual, 1))
    if len({values.accrual.sum_units() for values in series.values()}) == 1:
        spells["deficit"] = sum(deficits.values())
        spells["deficit_units"] = next(iter(series.values())).accrual.sum_units("h")
    tables = {"spells": spells.assign(**deficits) if len(series) > 1 else spells}
    is_observed = events.on_each_step(len(times)).observed[:, 0]
    observed_days = pd.Series(times.of_site(is_observed).lengths / DAY)
    for key, groups in (("year", times.year), ("month", times.month)):
        summary = spells.groupby(groups[start]).hours.agg(spells="size", hours="sum", longest_hours="max")
        summary = summary.reindex(np.unique(groups), fill_value=0)
        summary["observed_days"] = observed_days.groupby(groups[is_observed]).sum()
        tables[f"spells_by_{key}"] = summary.fillna(0).rename_axis(key).reset_index()
    (years,) = record_years(times, events, np.zeros(len(start), int), start)
    return tables | {"spell_periods": _return_periods(found, years)}
