"""The catalogue of a single series' spells."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import gammaincinv

from etesian.analysis.result import Tables
from etesian.data.calendars import timeline_of
from etesian.data.exposure import record_years
from etesian.data.times import DAY, HOUR, Times
from etesian.methods.events.exceedances import Exceedances
from etesian.methods.events.spells import find_spells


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
    def of(cls, events: Exceedances, times: Times) -> Spells:
        observed = np.flatnonzero(events.on_each_step(len(times)).observed)
        timeline, steps = timeline_of(times.of_site(observed)), np.searchsorted(observed, events.steps)
        (starts, sizes), holes = find_spells(steps, timeline), timeline.holes[steps]
        holes[starts] = 0
        return cls(sizes, (timeline.ends - timeline.begins)[steps] / HOUR, holes / HOUR)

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
    # The exact interval of a Poisson count.
    bounds = {"low": years / gammaincinv(reaching + 1, 0.975), "high": years / gammaincinv(reaching, 0.025)}
    return pd.DataFrame({"at_least_hours": lengths, "spells": reaching, "years": years / reaching, **bounds})


def spell_tables(events: Exceedances, times: Times, series: dict[str, xr.DataArray]) -> Tables:
    """`series` holds the values behind the events, each with its `threshold` and `sign`."""
    found, text = Spells.of(events, times), np.array(times.text())
    start, end = events.steps[np.cumsum(found.sizes) - found.sizes], events.steps[np.cumsum(found.sizes) - 1]
    spells = pd.DataFrame({"start": text[start], "end": text[end], "steps": found.sizes, "hours": found.hours})
    spells["missing_hours"], deficits = np.bincount(found.number, found.hole_hours), {}
    for name, values in series.items():
        beyond = np.maximum(values.sign * (values.values[events.steps] - values.threshold), 0)
        deficits[f"deficit_{name}"] = np.bincount(found.number, beyond * found.step_hours)
    if len({values.units for values in series.values()}) == 1:
        spells["deficit"] = sum(deficits.values())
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
