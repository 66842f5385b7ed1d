"""A link's chances of an event: as they are stored, shown, and given for new steps."""

import numpy as np
import pandas as pd
import xarray as xr

from etesian.analysis.links.pairing import Pairing
from etesian.analysis.links.tally import Tally
from etesian.data.calendars import weeks_in
from etesian.data.labelled import long_table, on_sites
from etesian.data.times import DAY, SEASONS
from etesian.methods.statistics.chances import BIN_EDGES, SiteOdds, reliability
from etesian.methods.statistics.contingency import ratio


def chances_dataset(pair: Pairing, found: Tally) -> xr.Dataset:
    sums = found.chances
    slots, year = pair.calendar.slots, pair.calendar.year
    chance = sums.chances().reshape(len(slots.hours), len(slots.months), slots.parts, pair.count, -1)
    variables = {
        "chance": (("hour", "month", "part", "pattern", "region"), chance, {"long_name": "in the mean climate"}),
        "usual": (("hour", "month", "part", "region"), sums.climatology().reshape(*chance.shape[:3], -1)),
        "week_curve": (("fit", "week_chance", "region", "coefficient"), found.weeks.curves(weeks_in(pair.times), year)),
        "season": ("year", pair.calendar.years),
        "trend": (("year", "region"), sums.trend(), {"long_name": "factor on the odds"}),
    }
    middles = np.bincount(year, pair.event_times.year + pair.event_times.phase) / np.bincount(year)
    coords = {"hour": slots.hours, "month": slots.months, "year": middles, **pair.axes}
    return xr.Dataset(variables, coords, {"is_sub_daily": int(pair.event_times.step < DAY)})


def odds_dataset(pair: Pairing, found: Tally) -> xr.Dataset:
    """What `chances_dataset` has for each region, for each site."""
    sites, parts = (
        pair.record.sites,
        SiteOdds(*(np.hstack(part, dtype=np.float32) for part in zip(*found.odds, strict=True))),
    )
    maps = {
        "usual": on_sites(parts.usual, sites, ["slot"], long_name="odds of an event in the mean climate"),
        "factor": on_sites(parts.factors, sites, ["pattern"], long_name="on the odds"),
        "region": on_sites((pair.weights.matrix > 0).argmax(axis=1).astype(np.float32), sites),
    }
    if not np.array_equal(parts.usual, parts.by_slot):
        maps["by_slot"] = on_sites(parts.by_slot, sites, ["slot"], long_name="what the factors multiply")
    return xr.Dataset(maps)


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
