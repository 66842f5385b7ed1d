"""The catalogue of a single series' spells."""

from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import gammaincinv

from etesian.methods.exceedances import Exceedances
from etesian.methods.spells import find_spells
from etesian.results import write_csv, write_netcdf
from etesian.times import HOUR, Times


def write_spells(events: Exceedances, times: Times, series: dict[str, xr.DataArray], out: Path) -> None:
    """`series` holds the values behind the events, each with its `threshold` and `sign`."""
    first, length = find_spells(events.steps, times.joined)
    text, start, hours = np.array(times.text()), events.steps[first], times.step / HOUR
    spells = pd.DataFrame(
        {"start": text[start], "end": text[start + length - 1], "steps": length, "hours": length * hours}
    )
    deficits = {}
    for name, own in series.items():
        beyond = np.maximum(own.sign * (own.values[events.steps] - own.threshold), 0)
        deficits[f"deficit_{name}"] = np.bincount(np.repeat(np.arange(len(first)), length), beyond) * hours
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

    years = events.observed(len(times)).item() / times.steps_each_year
    lengths, counts = np.unique(length, return_counts=True)
    reaching = np.cumsum(counts[::-1])[::-1]
    # The exact interval of a Poisson count.
    bounds = {"low": years / gammaincinv(reaching + 1, 0.975), "high": years / gammaincinv(reaching, 0.025)}
    write_csv(
        {"at_least_hours": lengths * hours, "spells": reaching, "years": years / reaching, **bounds},
        out / "spell_periods.csv",
    )
