"""Percentiles by calendar day against xclim, and episodes against SciPy, on sixty years of days."""

import contextlib
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from scipy import ndimage

import etesian
from etesian.analysis.events.episodes import catalogue
from etesian.analysis.events.severity import Severity
from etesian.api.fields import Field
from etesian.storage.field_store import open_field
from harness import Row, best_time, isolated
from support.samples import red_series

DAYS, BASE = xr.date_range("1961-01-01", "2020-12-31", calendar="noleap"), {"start": 1961, "end": 1990}
GRID = (150, 200)


def temperatures(sites, seed=0):
    cycle = 285 - 10 * np.cos(2 * np.pi * np.arange(len(DAYS), dtype=np.float32) / 365)
    values = cycle[:, None] + 3 * red_series(len(DAYS), sites, 0.7, np.random.default_rng(seed))
    coords = {"time": DAYS, "lat": ("site", np.linspace(35, 60, sites)), "lon": ("site", np.zeros(sites))}
    return xr.DataArray(values, coords, ("time", "site"), "tasmax", {"units": "K", "cell_methods": "time: maximum"})


def our_tx90p(path):
    """All that `find_events` does, from the array on: also the episodes and the other tables."""
    data = xr.load_dataarray(path)
    seconds, yearly = best_time(lambda: etesian.find_events(data, above="p90", window="5d", base=BASE).yearly)
    return seconds, (100 * yearly.rate).tolist()


def xclim_tx90p(path, bootstrap):
    import xclim
    from xclim.core.calendar import percentile_doy

    data = xr.load_dataarray(path)

    def index():
        limit = percentile_doy(data.sel(time=slice("1961", "1990")), window=5, per=90).sel(percentiles=90)
        return xclim.compute.tx90p(data, limit, bootstrap=bootstrap).mean("site").values

    with warnings.catch_warnings(action="ignore"):
        seconds, days = best_time(index, 1 if bootstrap else 2)
    return seconds, (days / 3.65).tolist()


def write_winds(path, shape=GRID):
    """Storms of about 30 points across that last a few days, written year by year."""
    rng, last = np.random.default_rng(0), 0
    coords = {"lat": 30 + np.arange(shape[0]) / 4, "lon": np.arange(shape[1]) / 4}
    coarse = (shape[0] // 10 + 2, shape[1] // 10 + 2)
    rows, columns = (
        ndimage.zoom(np.eye(size, dtype=np.float32), (10, 1), order=3)[:fine]
        for size, fine in zip(coarse, shape, strict=True)
    )
    for year in range(1961, 2021):
        days, fields = pd.date_range(str(year), f"{year}-12-31"), []
        for _ in days:
            last = 0.6 * last + 0.8 * ndimage.gaussian_filter(rng.standard_normal(coarse, np.float32), 1)
            fields.append(8 + 12 * rows @ last @ columns.T)
        wind = xr.DataArray(np.abs(fields), {"time": days, **coords}, name="wind", attrs={"units": "m/s"})
        wind.to_netcdf(f"{path}/wind{year}.nc")


def stored_winds(folder):
    store = open_field(next(Path(folder).glob("resources/fields/*.json")))
    return Field("wind", store, store.manifest["record"])


def whole_node(folder, rule):
    return etesian.find_events(stored_winds(folder), **rule).rate


def our_episodes(folder):
    """From the record of events to the table and the footprints."""
    events = etesian.find_events(stored_winds(folder), above="p98").content
    maps = events.datasets["threshold"]
    seconds, found = best_time(lambda: catalogue(events.settings, Severity(events.record, maps)))
    np.save(f"{folder}/threshold.npy", maps.threshold.values)
    return seconds, int(found.footprints.episodes)


def scipy_labels(folder):
    limit = np.load(f"{folder}/threshold.npy")
    mask = np.concatenate([xr.load_dataarray(f"{folder}/wind{year}.nc").values > limit for year in range(1961, 2021)])
    return best_time(lambda: ndimage.label(mask, np.ones((3, 3, 3)))[1], 1)


def run(folder):
    path = str(folder / "tasmax.nc")
    for sites, bootstrap in ((2000, False), (250, True)):
        temperatures(sites).to_netcdf(path)
        _, memory, (seconds, ours) = isolated(our_tx90p, path, repeats=1)
        _, peer_memory, (peer, theirs) = isolated(xclim_tx90p, path, bootstrap, repeats=1)
        gap = np.abs(np.subtract(ours, theirs))
        quality = f"yearly rates differ by {gap[:30].mean():.2f} points in the base, {gap[30:].mean():.3f} after it"
        quality += f"; {memory:.2f} GB against {peer_memory:.1f} GB"
        yield Row(f"TX90p, {sites:,} sites", "xclim's bootstrap" if bootstrap else "xclim", seconds, peer, quality)
    write_winds(folder)
    with contextlib.chdir(folder):
        etesian.run({"name": "winds", "fields": {"wind": {"source": "files", "path": "wind*.nc", "variable": "wind"}}})
    _, _, (seconds, count) = isolated(our_episodes, str(folder), repeats=1)
    _, peer_memory, (peer, parts) = isolated(scipy_labels, str(folder), repeats=1)
    quality = f"{count:,} episodes against {parts:,}; SciPy takes {peer_memory:.1f} GB, and only labels them"
    yield Row("episodes, 30,000 sites", "scipy.ndimage.label", seconds, peer, quality)
    for name, rule in {"p98": {"above": "p98"}, "TX90p": {"above": "p90", "window": "5d", "base": BASE}}.items():
        seconds, memory, _ = isolated(whole_node, str(folder), rule, repeats=1)
        yield Row(f"all of `find_events` there, from a store: {name}", "", seconds, None, f"{memory:.2f} GB")
