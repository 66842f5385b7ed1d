"""The catalogue of a single series' spells."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import gammaincinv

from etesian.data.times import HOUR, Times
from etesian.methods.events.exceedances import Exceedances
from etesian.methods.events.spells import find_spells
from etesian.storage.result_files import write_csv, write_netcdf


@dataclass(frozen=True)
class Spells:
    """Of a single series."""

    sizes: np.ndarray
    """The event steps in each."""
    step_hours: np.ndarray
    """How long each event step lasts."""
    observed_hours: float

    @classmethod
    def of(cls, events: Exceedances, times: Times) -> Spells:
        observed = np.flatnonzero(events.on_steps(np.arange(len(times)), len(times))[0])
        own, steps = times.of_site(observed), np.searchsorted(observed, events.steps)
        return cls(find_spells(steps, own.joined)[1], own.lengths[steps] / HOUR, own.lengths.sum() / HOUR)

    @property
    def number(self) -> np.ndarray:
        """Each event step's spell."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    @property
    def hours(self) -> np.ndarray:
        return np.bincount(self.number, self.step_hours).round(6)


def write_spells(events: Exceedances, times: Times, series: dict[str, xr.DataArray], out: Path) -> None:
    """`series` holds the values behind the events, each with its `threshold` and `sign`."""
    found, text = Spells.of(events, times), np.array(times.text())
    start, end = events.steps[np.cumsum(found.sizes) - found.sizes], events.steps[np.cumsum(found.sizes) - 1]
    spells = pd.DataFrame({"start": text[start], "end": text[end], "steps": found.sizes, "hours": found.hours})
    deficits = {}
    for name, own in series.items():
        beyond = np.maximum(own.sign * (own.values[events.steps] - own.threshold), 0)
        deficits[f"deficit_{name}"] = np.bincount(found.number, beyond * found.step_hours)
    if len({own.units for own in series.values()}) == 1:
        spells["deficit"] = sum(deficits.values())
    write_csv(spells.assign(**deficits) if len(series) > 1 else spells, out / "spells.csv")
    write_netcdf(xr.Dataset(series, {"time": times.coordinate()}), out / "series.nc")

    for key, groups in (("year", times.year), ("month", times.month)):
        summary = spells.groupby(groups[start]).hours.agg(spells="size", hours="sum", longest_hours="max")
        write_csv(
            summary.reindex(np.unique(groups), fill_value=0).rename_axis(key).reset_index(),
            out / f"spells_by_{key}.csv",
        )

    years = found.observed_hours / (times.steps_each_year * times.step / HOUR)
    lengths, counts = np.unique(found.hours, return_counts=True)
    reaching = np.cumsum(counts[::-1])[::-1]
    # The exact interval of a Poisson count.
    bounds = {"low": years / gammaincinv(reaching + 1, 0.975), "high": years / gammaincinv(reaching, 0.025)}
    write_csv(
        {"at_least_hours": lengths, "spells": reaching, "years": years / reaching, **bounds},
        out / "spell_periods.csv",
    )
