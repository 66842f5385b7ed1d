"""Running studies in tests, and making their inputs."""

import contextlib
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
import yaml

from etesian.config.loading import load_study
from etesian.planning.plan import Plan
from etesian.planning.review import Review
from etesian.runtime import execution as jobs
from etesian.storage.field_store import open_field

ROOT = Path(__file__).resolve().parents[2]
COARSE = {"dpi": 72}
"""Figures that are quick to draw."""


def run(config, drawing=False, today=None, cache=None):
    """Run a study's missing jobs in this process and the current directory. Much quicker than Snakemake.

    `drawing` is True for all figures and the report, or lists the nodes to draw, such as "links.link".
    """
    plan = Plan(load_study({"name": "test", "figures": COARSE, **config}), today)
    review = Review(plan)
    review.drop_broken_manifests()
    review.retire_outdated()
    waiting = [job for job in plan.jobs() if drawing is True or job.stage not in ("figures", "report")]
    if isinstance(drawing, list):
        figures = {job.rule: job for job in plan.jobs("figures")}
        waiting += [figures[f"figures.{node}"] for node in drawing]
    for job in waiting:
        if not Path(job.stamp).exists():
            jobs.run(job, plan.study.cluster.scheduler, cache)
    return plan


def stored(plan, name):
    return open_field(Path(plan.nodes["fields", name].target))


def load(settings, **other_fields):
    """One field's canonical form, and all its values."""
    field = stored(run({"name": "load", "fields": {"it": settings, **other_fields}}), "it")
    return field, field.read(np.arange(len(field.times)))


def result(path):
    path = Path("results/test") / path
    return (
        pd.read_csv(path, dtype={"region": str, "site": str, "name": str})
        if path.suffix == ".csv"
        else xr.load_dataset(path)
    )


def tables(folder="."):
    """The bytes of every table of results."""
    return {str(path.relative_to(folder)): path.read_bytes() for path in Path(folder).glob("results/**/*.csv")}


def snakemake_command(config, *options):
    command = [sys.executable, "-m", "snakemake", "--snakefile", ROOT / "Snakefile", "--cores", "2", *options]
    if isinstance(config, dict):
        Path("study.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
        config = "study.yaml"
    return [*command, "--configfile", config] if config else command


def snakemake(config, *options, fails=False):
    done = subprocess.run(snakemake_command(config, *options), capture_output=True, text=True)
    output = done.stdout + done.stderr
    assert bool(done.returncode) == fails, output
    assert "Traceback" not in output
    return output


def error_lines(output):
    return [line for line in output.splitlines() if line.startswith("error:")]


def synthetic(variable="pressure", **settings):
    return {"source": "synthetic", "variable": variable, "shape": [6, 8], "start": 2001, "end": 2004, **settings}


def small_study(**sections):
    return {
        "name": "test",
        "figures": COARSE,
        "fields": {"mslp": synthetic(), "wind": synthetic("wind_speed", shape=[4, 5])},
        "features": {"pcs": {"method": "eof", "fields": ["mslp"], "modes": 5}},
        "patterns": {"som": {"method": "som", "features": "pcs", "shape": [2, 2]}},
        "events": {"gales": {"field": "wind", "above": "p95"}},
        "regions": {"zones": {"method": "kmeans", "events": "gales", "k": 2}},
        "links": {"link": {"patterns": "som", "events": "gales", "regions": "zones"}},
        **sections,
    }


def grid(
    values=None, times=40, lat=(40, 45, 50), lon=(-10, -5, 0, 5), units="Pa", name="x", start="2001-01-01", freq="D"
):
    if isinstance(times, int):
        times = pd.date_range(start, periods=times, freq=freq)
    shape = (len(times), len(lat), len(lon))
    values = np.random.default_rng(0).normal(size=shape) if values is None else np.broadcast_to(values, shape)
    coords = {"time": times, "lat": np.array(lat, float), "lon": np.array(lon, float)}
    return xr.Dataset({name: (("time", "lat", "lon"), values.astype(np.float32), {"units": units})}, coords)


def saved(dataset, path="x.nc", **settings):
    dataset.to_netcdf(path)
    return {"source": "files", "path": path, "variable": next(iter(dataset.data_vars)), **settings}


def series(values, times, path="series.csv", **settings):
    pd.DataFrame({"time": times, "value": values}).to_csv(path, index=False)
    return {"source": "table", "path": path, **settings}


@contextlib.contextmanager
def threads(count):
    before = os.environ.get("OMP_NUM_THREADS", "")
    os.environ["OMP_NUM_THREADS"] = str(count)
    try:
        yield
    finally:
        os.environ["OMP_NUM_THREADS"] = before


def flat(settings, **other_fields):
    """A field's times as text, and its values at the first site."""
    field, values = load(settings, **other_fields)
    return field.times.text(), values[:, 0].tolist()


def notes(settings, **other_fields):
    return "; ".join(load(settings, **other_fields)[0].manifest["record"]["notes"])


def table(text, path="t.csv", **settings):
    Path(path).write_text(text, encoding="utf-8")
    return {"source": "table", "path": path, **settings}


def point(values, times, units="mm", name="x", bounds=None, **attrs):
    """A grid that has the same series everywhere. `bounds` are the steps' starts and ends."""
    dataset = grid(
        np.reshape(values, (-1, 1, 1)), pd.DatetimeIndex(times).rename("time"), (50, 51), (0, 1), units, name
    )
    dataset[name].attrs.update(attrs)
    if bounds is not None:
        dataset["time_bnds"] = (("time", "side"), np.column_stack([pd.DatetimeIndex(side) for side in bounds]))
        dataset.time.attrs["bounds"] = "time_bnds"
        dataset.time.encoding.update(units="minutes since 1990-01-01", dtype="i8")
    return dataset


def grib(path, messages, sample="regular_ll_sfc_grib2"):
    """Each message is its ecCodes keys and one `value` for a grid of 2 × 2."""
    import eccodes

    corners = {"latitudeOfFirst": 51, "latitudeOfLast": 50, "longitudeOfFirst": 0, "longitudeOfLast": 1}
    shape = {"Ni": 2, "Nj": 2, "iDirectionIncrementInDegrees": 1, "jDirectionIncrementInDegrees": 1}
    shape |= {f"{key}GridPointInDegrees": value for key, value in corners.items()}
    with open(path, "wb") as file:
        for keys in messages:
            message = eccodes.codes_grib_new_from_samples(sample)
            for key, value in (shape | {"dataDate": 20010101, "dataTime": 0, "bitsPerValue": 24} | keys).items():
                if key != "value":
                    eccodes.codes_set(message, key, value)
            eccodes.codes_set_values(message, np.full(4, float(keys["value"])))
            eccodes.codes_write(message, file)
            eccodes.codes_release(message)
    return {"source": "files", "path": path}


def catalogue(labels, times):
    pd.DataFrame({"time": times, "pattern": labels}).to_csv("types.csv", index=False)
    return {"method": "table", "path": "types.csv"}


def linked(labels, field, times, above=0.5, **settings):
    """The link's table, and its skill."""
    run(
        {
            "fields": {"x": field},
            "patterns": {"p": catalogue(labels, times)},
            "events": {"e": {"field": "x", "above": above}},
            "links": {"l": {"patterns": "p", "events": "e", **settings}},
        }
    )
    return result("links/l/table.csv"), result("links/l/skill.csv").iloc[0]
