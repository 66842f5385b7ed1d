"""Generated records for the Python interface."""

import numpy as np
import pandas as pd
import xarray as xr

from support.samples import red_series


def on_grid(values, times, units="K", name="x", lat=None, lon=None):
    """From steps × rows × columns."""
    lat = 40 + np.arange(values.shape[1]) if lat is None else lat
    lon = np.arange(values.shape[2]) if lon is None else lon
    coords = {"time": times, "lat": 1.0 * np.asarray(lat), "lon": 1.0 * np.asarray(lon)}
    return xr.DataArray(values.astype(np.float32), coords, ("time", "lat", "lon"), name, {"units": units})


def temperatures(first=1981, last=2000, shape=(2, 3), calendar="standard", freq="D", seed=0):
    """A seasonal cycle and weather with a memory, in °C."""
    times = xr.date_range(f"{first}-01-01", f"{last + 1}-01-01", freq=freq, calendar=calendar, inclusive="left")
    noise = red_series(len(times), np.prod(shape), 0.7, np.random.default_rng(seed))
    cycle = (
        15
        - 10 * np.cos(2 * np.pi * xr.DataArray(times).dt.dayofyear.values / 365.25)
        - 4 * np.cos(np.pi * times.hour / 12)
    )
    return on_grid((np.asarray(cycle)[:, None] + 3 * noise).reshape(-1, *shape), times, "degC")


def daily(values, start="2001-01-01", freq="D"):
    values = np.asarray(values, float)
    times = pd.date_range(start, periods=len(values), freq=freq)
    return pd.Series(values, times, name="x") if values.ndim == 1 else pd.DataFrame(values, times).add_prefix("s")


def event_mask(events):
    """Steps × sites: 1 for an event, 0 for none, and NaN where it is unknown."""
    record = events.content.record
    found = record.dense(np.arange(len(record.sites)), np.arange(len(record.times)), len(record.times))
    return np.where(found.observed, found.events, np.nan)
