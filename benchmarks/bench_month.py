"""One more month of files, for a study that assigns a saved model's patterns and counts events, on 10 and 40 years."""

import shutil

import numpy as np
import pandas as pd
import xarray as xr

from bench_study import snakemake
from harness import Row
from inputs import pressure

SHAPE, LAST = (121, 201), "2020-06"
FIELDS = {name: {"source": "files", "path": f"files/{name}-*.nc", "variable": name} for name in ("mslp", "wind")}
TRAINING = {
    "name": "training",
    "fields": {"mslp": FIELDS["mslp"] | {"start": 2012, "end": 2016}},
    "features": {"pcs": {"method": "eof", "fields": "mslp", "modes": 20, "anomaly": True}},
    "patterns": {"types": {"method": "kmeans", "features": "pcs", "k": 9}},
}
WATCH = {
    "name": "watch",
    "fields": FIELDS,
    "patterns": {"today": {"method": "assign", "model": "model.nc", "fields": {"mslp": "mslp"}}},
    "events": {"gales": {"field": "wind", "above": "p98", "base": {"start": 2012, "end": 2016}}},
}
TABLES = ["results/watch/patterns/today/labels.csv", "results/watch/events/gales/episodes.csv"]


def write_months(folder, months):
    """Daily maps. The months are windows on two years of generated weather."""
    folder.mkdir(parents=True, exist_ok=True)
    weather = pressure(730, np.prod(SHAPE)).reshape(-1, *SHAPE)
    for month in months:
        rng, times = np.random.default_rng(month.ordinal), pd.date_range(month.start_time, month.end_time)
        values = weather[rng.integers(699) :][: len(times)] + np.float32(rng.normal(0, 50))
        coords = {"time": times, "lat": 25 + np.arange(SHAPE[0]) / 4, "lon": np.arange(SHAPE[1]) / 4}
        wind = np.abs(values.cumsum(axis=2, dtype=float) / np.arange(1, SHAPE[1] + 1) - 101_300) / 20
        for name, own, units in (("mslp", values, "Pa"), ("wind", wind.astype(np.float32), "m/s")):
            xr.Dataset({name: (list(coords), own, {"units": units})}, coords).to_netcdf(folder / f"{name}-{month}.nc")


def prepare(folder, years):
    shutil.rmtree(folder, ignore_errors=True)
    write_months(folder / "files", pd.period_range(end=LAST, periods=12 * years, freq="M"))
    snakemake(folder, TRAINING, "results/training/patterns/types/model.nc")
    shutil.copy(folder / "results/training/patterns/types/model.nc", folder)


def run(folder):
    for years in (10, 40):
        here = folder / "watch"
        prepare(here, years)
        first, _ = snakemake(here, WATCH, *TABLES)
        write_months(here / "files", [pd.Period(LAST) + 1])
        seconds, _ = snakemake(here, WATCH, *TABLES)
        grown = [(here / table).read_bytes() for table in TABLES]
        for name in ("results", "resources"):
            shutil.rmtree(here / name)
        afresh, _ = snakemake(here, WATCH, *TABLES)
        same = "equal" if grown == [(here / table).read_bytes() for table in TABLES] else "DIFFERENT"
        yield Row(f"one more month after {years} years", "a fresh run", seconds, min(first, afresh), f"tables {same}")
