"""From a morning's GRIB file to the page, and the verification of many starts. All data are synthetic."""

import contextlib
import shutil
import sys
from pathlib import Path

import eccodes
import netCDF4
import numpy as np
import pandas as pd

import etesian
from harness import Row, best_time, watched
from support.ensembles import message
from support.helpers import snakemake_command

EUROPE = {"north": 73.5, "south": 33, "west": -27, "east": 45}
GRIB = {
    "mslp": ("pressure", {"shortName": "msl"}),
    "z500": ("height", {"typeOfLevel": "isobaricInhPa", "level": 500, "shortName": "gh"}),
    "t850": ("temperature", {"typeOfLevel": "isobaricInhPa", "level": 850, "shortName": "t"}),
}
UNITS = {"mslp": "Pa", "z500": "m", "t850": "K"}


def generated(variable, **settings):
    return etesian.field(**{"source": "synthetic", "variable": variable, "area": EUROPE} | settings)


def write_ensemble(path, step):
    """Each member goes on from another day."""
    with open(path, "wb") as file:
        for name, (variable, keys) in GRIB.items():
            days = generated(
                variable, shape=[163, 289], start="2001-01", end="2001-04", units=UNITS[name]
            ).data.compute()
            for member, lead in np.ndindex(51, 360 // step + 1):
                place = days.lat.values, days.lon.values, pd.Timestamp("2027-01-04"), lead * step, member
                file.write(
                    message(days.values[member + lead], *place, bitsPerValue=16, packingType="grid_ccsds", **keys)
                )


def decode(path):
    with open(path, "rb") as file:
        while handle := eccodes.codes_grib_new_from_file(file):
            eccodes.codes_get_values(handle)
            eccodes.codes_release(handle)


def fresh_run(study, *targets):
    for folder in ("results", "resources", ".snakemake"):
        shutil.rmtree(folder, ignore_errors=True)
    return watched([*snakemake_command(study), "--", *targets])[:2]


def to_the_page(step, shape):
    fields = {name: generated(GRIB[name][0], shape=shape, months="DJF", units=UNITS[name]) for name in GRIB}
    gales = etesian.find_events(generated("wind_speed", shape=[55, 97], months="DJF"), above="p98")
    patterns = etesian.classify(etesian.extract_features(fields, modes=10), method="kmeans", k=8, stability=0)
    etesian.link(patterns, gales, regions=etesian.find_regions(gales, k=4)).save("winter.nc")
    if not Path(path := f"ensemble-{step}.grib").exists():
        write_ensemble(path, step)
    study = {
        "name": "morning",
        "fields": {
            name: {"source": "files", "path": path, "variable": keys["shortName"]} for name, (_, keys) in GRIB.items()
        },
        "outlooks": {"today": {"model": "winter.nc", "fields": {name: name for name in GRIB}}},
    }
    ours, memory = min(fresh_run(study, "results/morning/outlooks/today/outlook.html") for _ in range(2))
    theirs, _ = best_time(lambda: decode(path), 1)
    job = f"GRIB to the page: a step every {step} h, trained on {shape[0]} × {shape[1]}"
    return Row(job, "ecCodes' decoding alone", ours, theirs, f"allowed: {2 * theirs + 5:.1f} s; {memory:.2f} GB")


def write_hindcast(pressure, starts=2000, members=11, leads=46):
    """Each member keeps to the truth for a random time, and then goes on from another year."""
    rng, first = np.random.default_rng(0), np.linspace(0, len(pressure) - leads - 1, starts).astype(int)
    with netCDF4.Dataset("hindcast.nc", "w") as file:
        axes = {
            "start": first,
            "member": range(members),
            "lead": range(leads),
            "lat": pressure.lat,
            "lon": pressure.lon,
        }
        for name, values in axes.items():
            file.createDimension(name, len(values))
            file.createVariable(name, "f8", (name,))[:] = np.asarray(values)
        file["start"].units, file["lead"].units = "days since 2001-01-01", "days"
        file["lead"].setncattr("dtype", "timedelta64[s]")
        values = file.createVariable("msl", "f4", tuple(axes))
        values.units = "Pa"
        for number, day in enumerate(first):
            is_lost = np.arange(leads) > rng.exponential(8, (members, 1))
            days = day + np.arange(leads) + is_lost * 365 * rng.integers(1, 19, (members, 1))
            values[number] = pressure.values[days % len(pressure)]


def verification():
    period = {"source": "synthetic", "area": EUROPE, "end": 2020}
    write_hindcast(generated("pressure", shape=[17, 33], end=2020).data.compute())
    generated("wind_speed", shape=[25, 40], end=2020).data.drop_vars("time_span", errors="ignore").to_netcdf("wind.nc")
    study = {
        "name": "hindcast",
        "fields": {
            "mslp": period | {"variable": "pressure", "shape": [17, 33]},
            "wind": {"source": "files", "path": "wind.nc", "variable": "wind_speed"},
            "ensemble": {"source": "files", "path": "hindcast.nc", "variable": "msl"},
        },
        "features": {"pcs": {"method": "eof", "fields": ["mslp"], "modes": 20}},
        "patterns": {"types": {"method": "kmeans", "features": "pcs", "k": 8, "stability": 0}},
        "events": {"gales": {"field": "wind", "above": "p95"}},
        "links": {"gales": {"patterns": "types", "events": "gales"}},
        "outlooks": {"all": {"link": "gales", "fields": {"mslp": "ensemble"}, "observed": "gales"}},
    }
    scores, runs = "results/hindcast/outlooks/all/scores.csv", []
    fresh_run(study, scores)
    for _ in range(2):
        for folder in ("results/hindcast/outlooks", "resources/steps"):
            shutil.rmtree(folder)
        runs.append(watched([*snakemake_command(study), "--", scores])[:2])
    theirs, their_memory, _ = watched(
        [sys.executable, Path(__file__).with_name("plain_verification.py"), "results/hindcast"]
    )
    (ours, memory), skills = min(runs), [pd.read_csv(path).brier_skill for path in (scores, "plain.csv")]
    quality = "; ".join(f"skill on day {day}: {skills[0][day]:.3f} against {skills[1][day]:.3f}" for day in (0, 10))
    job = "2,000 starts × 11 members × 46 leads on 561 points, verified at 1,000 sites"
    return Row(job, "xarray and xskillscore", ours, theirs, f"{quality}; {memory:.2f} against {their_memory:.2f} GB")


def run(folder):
    with contextlib.chdir(folder):
        yield to_the_page(6, [28, 49])
        yield to_the_page(24, [28, 49])
        yield to_the_page(6, [163, 289])
        yield verification()
