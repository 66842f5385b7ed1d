"""A link's chances of an event: as they are stored, shown, and given for new steps."""

import numpy as np
import pandas as pd
import xarray as xr

from etesian.analysis.links.pairing import Pairing
from etesian.data.labelled import long_table
from etesian.data.times import DAY, SEASONS
from etesian.methods.statistics.chances import BIN_EDGES, ChanceSums, reliability
from etesian.methods.statistics.contingency import ratio


def chances_dataset(pair: Pairing, sums: ChanceSums) -> xr.Dataset:
    slots, year = pair.calendar.slots, pair.calendar.year
    chance = sums.chances().reshape(len(slots.hours), len(slots.months), slots.parts, pair.count, -1)
    variables = {
        "chance": (("hour", "month", "part", "pattern", "region"), chance, {"long_name": "in the mean climate"}),
        "trend": (("year", "region"), sums.trend(), {"long_name": "factor on the odds"}),
    }
    middles = np.bincount(year, pair.event_times.year + pair.event_times.phase) / np.bincount(year)
    coords = {"hour": slots.hours, "month": slots.months, "year": middles, **pair.axes}
    return xr.Dataset(variables, coords, {"is_sub_daily": int(pair.event_times.step < DAY)})


def monthly_chances(pair: Pairing, chances: xr.Dataset) -> pd.DataFrame:
    """The mean over each month's steps."""
    chance = chances["chance"]
    steps = np.bincount(pair.calendar.slot, minlength=len(pair.calendar.slots)).reshape(chance.shape[:3])
    mean = chance.weighted(xr.DataArray(steps, dims=chance.dims[:3])).mean("part").sortby("month")
    axes = {key: mean[key].values for key in ("pattern", "month", "hour", "region")}
    table = long_table(axes, probability=mean.transpose(*axes).values)
    return table[["month", *["hour"] * chances.attrs["is_sub_daily"], "pattern", "region", "probability"]]


def reliability_table(pair: Pairing, forecasts: np.ndarray) -> pd.DataFrame:
    weight, forecast, occurred = reliability(forecasts, pair.event_times.month % 12 // 3, pair.calendar.year)
    table = long_table(
        {"season": SEASONS, "from": BIN_EDGES[:-1]},
        to=BIN_EDGES[1:],
        share=ratio(weight, weight.sum(axis=1, keepdims=True)),
        forecast=forecast,
        occurred=occurred.value,
        low=occurred.low,
        high=occurred.high,
    )
    return table[weight.ravel() > 0].reset_index(drop=True)
