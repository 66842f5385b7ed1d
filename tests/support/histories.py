"""Random histories of edits, run through Snakemake and compared with a fresh directory after every step.

benchmarks/random_histories.py runs hundreds of them.
"""

import contextlib
import copy
import json
import logging
import os
import random
import shutil
import sys
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, get_args, get_origin

import eccodes
import numpy as np
import pandas as pd
import snakemake.cli
import yaml
from pydantic import TypeAdapter

import etesian
from etesian.config.kinds import NODE_TYPES
from etesian.config.loading import load_study
from etesian.errors import StudyError
from etesian.methods import UnfitInput
from etesian.planning.plan import Plan
from etesian.runtime import execution as jobs
from etesian.runtime.serving import start as start_fork_server
from support.helpers import ROOT, grid
from support.servers import KEY, Cds, serving

LAT, LON = np.linspace(30, 60, 5), np.linspace(-20, 20, 6)
STATIONS = list("abcdef")
BOX = {"north": 53, "south": 37, "west": -13, "east": 13}


def weather(rng, steps, *shape):
    """Persistent, with a part that all sites share."""
    noise = rng.normal(size=(steps + 3, *shape)) + rng.normal(size=(steps + 3, *[1] * len(shape)))
    return (noise[3:] + noise[2:-1] + noise[:-3]) / 2.5


def gridded(rng, times, mean, units, name="x"):
    return grid(mean + 3 * weather(rng, len(times), len(LAT), len(LON)), times, LAT, LON, units, name)


def days(years, freq="D"):
    return pd.date_range("2001", str(2001 + years), freq=freq, inclusive="left")


# Each writer makes one kind of input. Another `seed` keeps a file's size, and more `years` append to it.
def write_yearly_files(seed, years):
    for year in range(2001, 2001 + years):
        times = pd.date_range(str(year), str(year + 1), freq="12h", inclusive="left")
        dataset = gridded(np.random.default_rng([year, seed if year == 2002 else 0]), times, 1010, "hPa", "p")
        dataset.to_netcdf(f"in/p_{year}.nc", format="NETCDF3_64BIT")


def write_zarr(seed, years):
    dataset = gridded(np.random.default_rng(seed), days(years), 280, "K", "t")
    # So long a chunk makes it a store that is read in place.
    encoding = {"t": {"chunks": (9000, len(LAT), len(LON)), "compressors": None}}
    dataset.to_zarr("in/t.zarr", mode="w", consolidated=False, encoding=encoding)


def write_zip(seed, years):
    content = gridded(np.random.default_rng(seed), days(years), 8, "m/s", "w").to_netcdf(engine="scipy")
    with zipfile.ZipFile("in/w.zip", "w") as archive:
        archive.writestr(zipfile.ZipInfo("w.nc"), bytes(content))


def write_grib(seed, years):
    rng, message = np.random.default_rng(seed), eccodes.codes_grib_new_from_samples("regular_ll_sfc_grib2")
    with open("in/g.grib", "wb") as file:
        for day in pd.date_range("2001", periods=5 * years):
            eccodes.codes_set(message, "dataDate", int(f"{day:%Y%m%d}"))
            eccodes.codes_set_values(message, 280 + rng.normal(size=eccodes.codes_get(message, "numberOfPoints")))
            eccodes.codes_write(message, file)
    eccodes.codes_release(message)


def write_table(seed, years):
    index, values = days(years).rename("time"), 20 + 2 * weather(np.random.default_rng(0), 3000, len(STATIONS))
    values[400:500] += seed % 7
    table = pd.DataFrame(values[: len(index)], index, pd.Index(STATIONS, name="station")).stack()
    table.rename("gust").to_csv("in/gusts.csv", float_format="%.2f")


def write_sites(seed, years):
    rng = np.random.default_rng(seed)
    rows = [f"{name},{rng.uniform(38, 52):.2f},{rng.uniform(1, 9):.2f}" for name in [*STATIONS, *"uvwxyz"[:years]]]
    Path("in/sites.csv").write_text("\n".join(["station,lat,lon", *rows]))


def write_shapes(seed, years):
    def feature(name, west, east):
        ring = [[west, 35], [east, 35], [east, 55], [west, 55], [west, 35]]
        return {"properties": {"name": name, "code": name * 2}, "geometry": {"type": "Polygon", "coordinates": [ring]}}

    border = seed % 9 + 0.5
    shapes = [feature("w", -15, border), feature("e", border, 15), *[feature("far", 16, 21)] * (years - 4)]
    Path("in/shapes.json").write_text(json.dumps({"features": shapes}))


def write_weights(seed, years):
    rng = np.random.default_rng(seed)
    rows = [f"{rng.uniform(38, 52):.1f},{rng.uniform(1, 9):.1f},{rng.integers(1, 9)},5" for _ in range(years)]
    Path("in/weights.csv").write_text("\n".join(["lat,lon,weight,other", *rows]))


def write_curve(seed, years):
    Path("in/curve.csv").write_text(f"speed,power\n0,0\n{8 + seed % 97 / 10},{years}\n25,{years}\n")


def write_mask(seed, years):
    mask = grid(np.random.default_rng(seed).random((1, len(LAT), len(LON))), 1, LAT, LON).isel(time=0, drop=True)
    mask.assign_attrs(years=str(years)).to_netcdf("in/mask.nc", format="NETCDF3_64BIT")


def write_catalogue(seed, years):
    labels = np.random.default_rng(seed).choice(["NW", "SE", "-1"], len(days(years)) // 3 + 1).repeat(3)
    table = pd.DataFrame({"time": days(years), "pattern": labels[: len(days(years))]})
    table.to_csv("in/types.csv", index=False)


def write_runs(seed, years):
    for number, experiment in enumerate(("historical", "future")):
        weather = gridded(np.random.default_rng([number, seed * number]), days(years), 1010, "hPa")
        weather.to_netcdf(f"in/run_{experiment}.nc", format="NETCDF3_64BIT")


def write_model(seed, years):
    pressure = gridded(np.random.default_rng(seed), days(years), 1010, "hPa").x
    features = etesian.extract_features({"p": pressure}, modes=2)
    etesian.classify(features, method="kmeans", k=3, k_max=3, starts=1, stability=0).save("in/model.nc")


INPUTS = {
    "in/p_*.nc": write_yearly_files,
    "in/t.zarr": write_zarr,
    "in/w.zip": write_zip,
    "in/g.grib": write_grib,
    "in/gusts.csv": write_table,
    "in/sites.csv": write_sites,
    "in/shapes.json": write_shapes,
    "in/weights.csv": write_weights,
    "in/mask.nc": write_mask,
    "in/types.csv": write_catalogue,
    "in/curve.csv": write_curve,
    "in/run_*.nc": write_runs,
    "in/model.nc": write_model,
}

GENERATED = {"source": "synthetic", "shape": [3, 4], "start": 2001, "end": 2004, "area": BOX}
ERA5_BOX = {"north": 50.25, "south": 50, "west": 0, "east": 0.25}
RUN = {"path": "in/run_{experiment}.nc", "variable": "x"}
QUICK = {"features": "pcs", "stability": 0}
NODES = {
    "fields": {
        "p": {"source": "files", "path": "in/p_*.nc", "variable": "p", "daily": "mean"},
        "t": {"source": "files", "path": "in/t.zarr", "variable": "t"},
        "w": {"source": "files", "path": "in/w.zip", "variable": "w"},
        "g": {"source": "files", "path": "in/g.grib", "variable": "t"},
        "gust": {"source": "table", "path": "in/gusts.csv", "sites": "in/sites.csv", "units": "m/s"},
        "era": {"source": "era5", "variable": "mean_sea_level_pressure", "area": ERA5_BOX, "daily": "mean"}
        | {"start": 2001, "end": 2002},
        "u": GENERATED | {"variable": "wind_u"},
        "v": GENERATED | {"variable": "wind_v"},
        "sun": GENERATED | {"variable": "radiation", "step": "3h", "end": 2001},
        "smooth": {"source": "field", "field": "t", "lowpass": "8d"},
        "running": {"source": "field", "field": "era", "rolling": "5d"},
        "shaped": {"source": "mean", "field": "w", "shape": "in/shapes.json", "where": {"name": "w"}},
        "weighted": {"source": "mean", "field": "t", "weights": "in/weights.csv"},
        "masked": {"source": "mean", "field": "p", "weights": "in/mask.nc"},
        "speed": {"source": "speed", "u": "u", "v": "v"},
        "heading": {"source": "direction", "u": "u", "v": "v"},
        "east": {"source": "eastward", "direction": "heading", "speed": "speed"},
        "local": {"source": "regrid", "field": "w", "onto": "gust"},
        "excess": {"source": "sum", "terms": {"gust": 1, "local": -1}},
        "factor": {"source": "ratio", "field": "gust", "over": "local"},
        "turbines": {"source": "wind-power", "speed": "speed"},
        "fleet": {"source": "wind-power", "speed": "speed", "curve": "in/curve.csv", "total": "2d"},
        "panels": {"source": "solar-power", "radiation": "sun"},
    },
    "features": {
        "pcs": {"method": "eof", "fields": ["p"], "modes": 3},
        "winter": {"method": "raw", "fields": ["running"], "months": [1, 2]},
        "blocks": {"method": "blocks", "fields": ["t", "w"], "size": 2},
        "near": {"method": "focus", "features": "blocks", "lat": 45, "lon": 0, "width": 900},
        "plane": {"method": "sammon", "fields": ["p"], "months": [1]},
    },
    "patterns": {
        "kmeans": QUICK | {"method": "kmeans", "k": 3, "k_max": 3, "starts": 1},
        "som": QUICK | {"method": "som", "shape": [2, 2], "composites": ["p"]},
        "ward": QUICK | {"method": "ward", "k": 2, "features": "winter", "composites": ["era"]},
        "gmm": QUICK | {"method": "gmm", "k": 2, "features": "near", "starts": 1, "composites": []},
        "sandra": QUICK | {"method": "sandra", "k": 2, "starts": 1, "sweeps": 10, "composites": []},
        "regimes": QUICK | {"method": "regimes", "k": 2, "starts": 1, "composites": []},
        "aimed": QUICK | {"method": "targeted", "k": 2, "events": "windy", "starts": 1, "composites": []},
        "squares": QUICK | {"method": "equal-area", "shape": [2, 2], "features": "plane", "composites": []},
        "rings": QUICK | {"method": "equal-frequency", "sectors": 2, "rings": 2, "features": "plane", "composites": []},
        "lamb": {"method": "jenkinson-collison", "field": "p", "centre": {"lat": 45, "lon": 0}, "composites": []},
        "types": {"method": "table", "path": "in/types.csv", "composites": ["t"]},
        "applied": {"method": "assign", "patterns": "kmeans", "fields": {"p": "p"}},
        "ported": {"method": "assign", "model": "in/model.nc", "fields": {"p": "p"}},
        "matched": QUICK | {"method": "kmeans", "k": 3, "k_max": 3, "starts": 1, "match": "in/model.nc"},
    },
    "events": {
        "gales": {"field": "gust", "above": "p90"},
        "windy": {"field": "shaped", "above": 9},
        "cold": {"field": "weighted", "below": "p20"},
        "both": {"all_of": ["windy", "cold"]},
        "either": {"any_of": ["windy", "cold"]},
        "wide": {"extent": {"of": "gales", "at_least": 0.3}},
        "unseasonal": {"field": "running", "above": "p80", "window": "15d", "months": [1]},
        "costly": {"field": "t", "above": "p90", "anomaly": True, "weights": "in/weights.csv"},
        **{f"high-{name}": {"field": name, "above": "p80"} for name in ("g", "era", "smooth", "masked", "east")},
        **{
            f"low-{name}": {"field": name, "below": "p20"}
            for name in ("excess", "factor", "turbines", "fleet", "panels")
        },
    },
    "regions": {
        "zones": {"method": "kmeans", "events": "gales", "k": 2, "k_max": 3, "starts": 1},
        "halves": {"method": "shapes", "field": "gust", "path": "in/shapes.json"},
        "groups": {"method": "consensus", "field": "heading", "repeats": 20, "k": 2, "shape": [1, 2]},
    },
    "links": {
        "main": {"patterns": "kmeans", "events": "gales", "regions": "halves", "resamples": 100},
        "series": {"patterns": "types", "events": "windy", "resamples": 100},
        "parted": {"patterns": "kmeans", "events": "wide", "by": "season", "given": "cold", "onset": ["w"]},
        "mapped": {"patterns": "som", "events": "gales", "regions": "zones", "resamples": 100},
    },
    "levels": {"rare": {"events": "gales", "patterns": "som"}},
    "comparisons": {
        "bias": {"patterns": "kmeans", "target": "t", "models": {"m": {"fields": {"p": "p"}, "target": "smooth"}}},
        "scenarios": {"patterns": "kmeans", "runs": {"fields": {"p": RUN}}},
    },
    "forecasts": {
        "flow": {"method": "som", "predictors": ["u", "v"], "targets": ["t"], "test": {"start": 2004}, "shape": [1, 2]},
        "later": {"method": "apply", "forecast": "flow", "predictors": {"u": "u", "v": "east"}},
    },
}

# Other values for each key. Choices, switches and the names of nodes come from the schema.
VALUES = {
    "start": [2001, 2002, "2001-06-15"],
    "end": [2002, 2003, 2004, "2003-02-10"],
    "months": [[1], "DJF", [6, 7]],
    "area": [BOX, BOX | {"west": -5}],
    "stride": [1, 2],
    "hours": [[0], [0, 12]],
    "every": ["12h", "1d"],
    "daily_coverage": [0.5, 1],
    "lowpass": ["5d", "8d"],
    "total": ["2d"],
    "context": ["1d"],
    "curve": ["in/curve.csv"],
    "smoothing": [1],
    "window": ["5d", "31d"],
    "extent": [{"of": "gales", "at_least": 0.5}],
    "onset_lags": [["-1d", 1]],
    "onset_episodes": [3],
    "rolling": ["3d", "10d"],
    "units": ["m/s", "km/h", "degC", "Pa"],
    "source_units": ["knot", "K", "hPa"],
    "accumulated": [False, "12h"],
    "variable": ["p", "T", "gust", "height"],
    "level": [500],
    "select": [{}],
    "missing": [[20], [20.5, 21], []],
    "replace": [{"20.5": 0}],
    "columns": [["time", "station", "gust"]],
    "sheet": ["first"],
    "flags": [{"station": ["a", "b", "c"]}],
    "first": ["local"],
    "path": list(INPUTS),
    "time": ["TIME"],
    "time_format": ["%Y-%m-%d"],
    "timezone": ["Europe/Madrid"],
    "encoding": ["latin-1"],
    "station": ["station"],
    "sites": ["in/sites.csv"],
    "site_columns": [{"lat": "lon", "lon": "lat"}],
    "factor": [0.5, 2],
    "shape": [[1, 2], [2, 2], [[1, 2], [2, 2]]],
    "step": ["12h", "1d", 2],
    "regimes": [2, 3],
    "persistence": [3],
    "gaps": [0.05],
    "noise": [1],
    "seed": [1, 2],
    "where": [{}, {"name": "e"}],
    "weights_variable": ["other"],
    "weights": ["in/weights.csv", "in/mask.nc"],
    "coverage": [0.3, 0.9],
    "terms": [{"gust": 1, "local": -2}],
    "height": [10],
    "hub_height": [150],
    "turbine": ["E-126/4200"],
    "losses": [0, 0.2],
    "tilt": [0],
    "azimuth": [90],
    "focus": [{"lat": 45, "lon": 0, "width": 800}],
    "variance": [0.5],
    "modes": [2, 4],
    "max_samples": [100],
    "size": [1, 3],
    "lat": [40],
    "lon": [5],
    "width": [2000],
    "stability": [0, 1],
    "k": [2, 3, "auto", [2, 3]],
    "k_max": [3, 4],
    "starts": [1, 2],
    "sweeps": [20],
    "index": [0.5],
    "lasting": ["2d"],
    "steps": [5],
    "epochs": [3],
    "sigma": [0.5],
    "sigma_end": [0.2],
    "learning_rate": [0.1],
    "learning_rate_end": [0.01],
    "drop_inner": [0.2],
    "phases": [[{"steps": 3}, {"steps": 2}]],
    "sectors": [1, 3],
    "rings": [4],
    "centre": [{"lat": 42, "lon": 2}],
    "composites": [[], ["p"], ["w", "gust"]],
    "fields": [{"p": "p"}, {"p": "smooth"}],
    "links": [[], ["main"]],
    "merge_gap": ["1d"],
    "above": ["p70", "p95", 9, 21],
    "below": ["p10", 279],
    "base": [{"end": 2002}, {"months": [1]}, {"at_least": 1}],
    "label": ["code"],
    "calm": [2],
    "repeats": [30],
    "generations": [2],
    "resamples": [150],
    "limit": [500],
    "examples": [1],
    "periods": [[{"end": 2002}]],
    "lags": [[1], [-1, "2d"]],
    "lengths": [["2d"]],
    "timeline": ["2002-03"],
    "change": [[{"end": 2002}, {"start": 2003}]],
    "years": [[2, 5]],
    "separation": ["1d"],
    "models": [{"n": {"fields": {"p": "p"}, "target": "t"}}],
    "model": ["in/model.nc"],
    "match": ["in/model.nc"],
    "names": [{"first": "2001-01-05"}, {"ridge": {"high": {"lat": 45, "lon": 0}}}],
    "surrogates": [19],
    "runs": [{"fields": {"p": RUN | {"end": 2003}}}],
    "baseline_experiment": ["future"],
    "baseline": [{"end": 2003}],
    "warming_levels": [[1.5]],
    "preindustrial": [{"end": 2002}],
    "exclude": [["future"]],
    "target": ["t", "smooth"],
    "test": [{"start": 2003}],
    "sizes": [[[2, 2]]],
    "lead": ["2d"],
    "predictors": [{"u": "v", "v": "u"}],
    "patterns": ["kmeans", "som"],
    "events": ["cold"],
    "forecast": ["flow"],
}


def settings_class(kind, settings):
    return type(TypeAdapter(NODE_TYPES[kind]).validate_python(settings))


def alternatives(model, key, config):
    def choices(annotation):
        if annotation is bool:
            return [True, False]
        if get_origin(annotation) is Literal:
            return list(get_args(annotation))
        return [choice for argument in get_args(annotation) for choice in choices(argument)]

    if key in model.refers:
        return list(config[model.refers[key]])
    return choices(model.model_fields[key].annotation) + VALUES.get(key, [])


def texts_in(value):
    if isinstance(value, dict):
        return {text for item in value.items() for text in texts_in(list(item))}
    if isinstance(value, list):
        return {text for item in value for text in texts_in(item)}
    return {value.replace("{experiment}", "*") if isinstance(value, str) else value}


def named_by(kind, settings):
    """The kinds and names that a node's settings mention."""
    node = TypeAdapter(NODE_TYPES[kind]).validate_python(settings)
    return {(other, name) for _, other, name in node.references()} | {
        ("fields", name) for name in settings.get("composites") or []
    }


def in_fork(function):
    """Its exit status. Snakemake keeps state between runs, and takes long to import."""
    if not (child := os.fork()):
        status = 1
        try:
            with open("snakemake.log", "w") as log:
                os.dup2(log.fileno(), 1), os.dup2(log.fileno(), 2)
            sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__
            function()
        except SystemExit as end:
            status = end.code or 0
        finally:
            sys.stdout.flush(), sys.stderr.flush()
            os._exit(status)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def results_in(folder):
    files = [*folder.glob("results/**/*.csv"), *folder.glob("results/**/*.nc")]
    return {str(file.relative_to(folder)): file.read_bytes() for file in files}


class History:
    """Works in the current directory."""

    def __init__(self, seed, with_report=0.0):
        self.rng, self.with_report, self.story = random.Random(seed), with_report, []
        self.config = {"name": "test", **{kind: {} for kind in NODES}}
        self.versions = dict.fromkeys(INPUTS, (0, 4))
        self.edited = set()
        """The nodes that have a reason to run."""
        Path("in").mkdir(), Path("cache").mkdir()
        for write in INPUTS.values():
            write(0, 4)
        for _ in range(3):
            self.add_node()

    def nodes(self):
        return [(kind, name) for kind in NODES for name in self.config[kind]]

    def mark(self, key):
        """It, and all that read it."""
        marked, waiting = set(), [key]
        while waiting:
            marked.add(key := waiting.pop())
            for kind, name in set(self.nodes()) - marked:
                settings = self.config[kind][name]
                reads_links = key[0] == "links" and settings.get("method") == "assign"
                if key in named_by(kind, settings) or reads_links:
                    waiting.append((kind, name))
        self.edited |= marked

    def add(self, kind, name):
        if name not in self.config[kind]:
            self.config[kind][name] = copy.deepcopy(NODES[kind][name])
            self.mark((kind, name))
            for key in sorted(named_by(kind, NODES[kind][name])):
                self.add(*key)

    def add_node(self):
        kind, name = self.rng.choice([(kind, name) for kind in NODES if kind != "fields" for name in NODES[kind]])
        self.add(kind, name)
        return f"add {kind}.{name}"

    def drop_node(self):
        named = {key for kind, name in self.nodes() for key in named_by(kind, self.config[kind][name])}
        if not (ends := [key for key in self.nodes() if key not in named]):
            return self.add_node()
        kind, name = self.rng.choice(ends)
        self.mark((kind, name))
        del self.config[kind][name]
        return f"drop {kind}.{name}"

    def rename_node(self):
        kind, name = self.rng.choice(self.nodes())
        self.mark((kind, name))
        new = f"{name}{self.rng.randrange(100)}"

        def renamed(value):
            if isinstance(value, dict):
                return {renamed(key): renamed(item) for key, item in value.items()}
            return list(map(renamed, value)) if isinstance(value, list) else new if value == name else value

        for other, own in self.nodes():
            settings = self.config[other][own]
            if (kind, name) in named_by(other, settings):
                fixed = ("source", "method", "variable", "where")
                self.config[other][own] = {
                    key: item if key in fixed else renamed(item) for key, item in settings.items()
                }
        self.config[kind][new] = self.config[kind].pop(name)
        self.mark((kind, new))
        return f"rename {kind}.{name} to {new}"

    def change_setting(self):
        for _ in range(100):
            kind, name = self.rng.choice(self.nodes())
            settings = self.config[kind][name]
            model = settings_class(kind, settings)
            # The period and the sizes are what users change most.
            key = self.rng.choice(
                [*model.model_fields, *[key for key in ("end", "k") if key in model.model_fields] * 4]
            )
            value = self.rng.choice([*alternatives(model, key, self.config), None])
            changed = {own: item for own, item in (settings | {key: value}).items() if item is not None}
            with contextlib.suppress(StudyError):
                load_study(self.config | {kind: self.config[kind] | {name: changed}})
                if changed != settings:
                    self.config[kind][name] = changed
                    self.mark((kind, name))
                    return f"set {kind}.{name}.{key} to {value}"
        return self.add_node()

    def change_seed(self):
        self.config["seed"] = self.rng.randrange(3)
        for kind, name in self.nodes():
            if kind != "fields" and "seed" in settings_class(kind, self.config[kind][name]).model_fields:
                self.mark((kind, name))
        return f"seed {self.config['seed']}"

    def change_input(self):
        readers = {
            path: [key for key in self.nodes() if path in texts_in(self.config[key[0]][key[1]])] for path in INPUTS
        }
        path = self.rng.choice([path for path in INPUTS if readers[path]] or list(INPUTS))
        how, (seed, years) = (
            self.rng.choice(["edit", "edit", "append", "replace", "remove", "touch"]),
            self.versions[path],
        )
        found = sorted(Path().glob(path))
        times = {file: file.stat() for top in found for file in [top, *top.rglob("*")] if file.is_file()}
        if how == "touch":
            for file in times:
                file.touch(), file.chmod(0o640)
            return f"touch {path}"
        if how in ("replace", "remove"):
            for file in found if how == "replace" else [self.rng.choice(found)] if found else []:
                shutil.rmtree(file) if file.is_dir() else file.unlink()
        if how != "remove":
            self.versions[path] = (seed, min(years + 1, 7)) if how == "append" else (self.rng.randrange(3), years)
            INPUTS[path](*self.versions[path])
        for file, before in times.items():
            if how in ("edit", "replace") and file.exists():
                os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns - (10**15 if how == "replace" else 0)))
        for key in readers[path]:
            self.mark(key)
        return f"{how} {path}"

    def damage_result(self):
        if not (files := sorted(path for path in Path("results/test").glob("*/*/*") if path.is_file())):
            return self.add_node()
        file, how = self.rng.choice(files), self.rng.choice(["cut", "flip", "delete"])
        before, content = file.stat(), file.read_bytes()
        if how == "delete":
            file.unlink()
        else:
            flipped = content[:-2] + bytes(byte ^ 1 for byte in content[-2:-1]) + content[-1:]
            file.write_bytes(content[: len(content) // 2] if how == "cut" else flipped)
            os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
        self.mark(self.node_of(file))
        return f"{how} {file}"

    def forget(self):
        shutil.rmtree(".snakemake", ignore_errors=True)
        return "remove .snakemake"

    def node_of(self, file):
        kind, name = file.parts[2:4]
        return (kind, name) if name in self.config.get(kind, {}) else (kind, name.rpartition(".")[0])

    def fresh(self):
        """What a new directory gives, as far as its jobs succeed, and whether all did. None for no plan at all."""
        folder = Path("fresh")
        shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree("in", folder / "in")
        with contextlib.chdir(folder):
            try:
                plan = Plan(load_study(self.config))
            except StudyError:
                return None, False
            waiting = [job for job in plan.jobs() if job.stage not in ("figures", "report")]
            for job in waiting:
                if all(map(os.path.exists, job.needs)):
                    with contextlib.suppress(StudyError, UnfitInput):
                        jobs.run(job)
            is_whole = all(os.path.exists(job.stamp) for job in waiting)
        return results_in(folder), is_whole

    def snakemake(self, *arguments):
        Path("study.yaml").write_text(yaml.safe_dump(self.config))
        # The caller's fork server serves all runs, so each run's own hook for one is off.
        argv = [*arguments, "-s", str(ROOT / "Snakefile"), "-c2", "-k", "--no-hooks", "--configfile", "study.yaml"]

        def run():
            sys.argv, os.environ["SNAKEMAKE_OUTPUT_CACHE"] = ["snakemake", *argv], os.path.abspath("cache")
            logging.disable(logging.NOTSET)
            snakemake.cli.main(argv)

        status, output = in_fork(run), Path("snakemake.log").read_text()
        assert "Traceback" not in output and "unexpected" not in output, output
        return status, output

    def written(self):
        """When each node's job, and each piece of a field, last wrote."""
        files = [*Path().glob("results/test/*/*/provenance.json"), *Path().glob("resources/fields/*/*/.zattrs")]
        return {file: file.stat().st_mtime_ns for file in files}

    def run_and_compare(self):
        """Returns whether the study can be run to its end."""
        (expected, is_whole), before = self.fresh(), self.written()
        targets = sorted(expected or [])
        wants_all = not targets or self.rng.random() < 0.5
        if not wants_all:
            targets = [self.rng.choice(targets)]
        elif not is_whole or self.rng.random() < self.with_report:
            targets = []
        options = ["--cache"] if self.rng.random() < 0.4 else []
        self.story.append(f"run {targets[0] if len(targets) == 1 else 'all' if targets else 'to the report'} {options}")
        status, output = self.snakemake(*targets, *options)
        if expected is None:
            assert status and "error: " in output and not Path("results/test/report.html").exists(), output
            return False
        found = results_in(Path())
        assert bool(status) == (not targets and not is_whole), output
        stale = [file for file in found if found[file] != expected.get(file)]
        assert not stale, stale
        assert set(found) >= (set(expected) if wants_all else set(targets)), output
        rerun = [file for file, time in self.written().items() if before.get(file) != time]
        assert {self.node_of(file) for file in rerun if file.parts[0] == "results"} <= self.edited, output
        # Another choice of months is a new store of a downloaded field.
        may_convert = any(kind == "fields" or "era5" in str(self.config) for kind, _ in self.edited)
        assert may_convert or not [file for file in rerun if file.parts[0] == "resources"], output
        if wants_all and is_whole:
            self.edited.clear()
        return is_whole

    def live(self, steps):
        edits = [self.change_setting] * 6 + [self.change_input] * 5 + [self.damage_result, self.add_node] * 2
        edits += [self.drop_node, self.rename_node, self.change_seed, self.forget]
        try:
            works, earlier = self.run_and_compare(), []
            for _ in range(steps):
                if earlier and self.rng.random() < (0.15 if works else 0.7):
                    self.go_back(earlier.pop())
                else:
                    earlier.append(copy.deepcopy((self.config, self.versions)))
                    self.story += [self.rng.choice(edits)() for _ in range(self.rng.choice([1, 1, 2]))]
                works = self.run_and_compare()
        except Exception as error:
            error.add_note("\n".join(["The history:", *self.story, json.dumps(self.config)]))
            raise

    def go_back(self, state):
        self.story.append("undo")
        before, (config, self.versions) = self.config, state
        changed = [(kind, name) for kind in NODES for name in {*before[kind], *config[kind]}]
        changed = [(kind, name) for kind, name in changed if before[kind].get(name) != config[kind].get(name)]
        self.config = config
        files = {file: file.read_bytes() for file in Path("in").rglob("*") if file.is_file()}
        shutil.rmtree("in"), Path("in").mkdir()
        for path, write in INPUTS.items():
            write(*self.versions[path])
        now = {file: file.read_bytes() for file in Path("in").rglob("*") if file.is_file()}
        differing = [Path(*file.parts[:2]) for file in {*files, *now} if files.get(file) != now.get(file)]
        for kind, name in self.nodes():
            paths = texts_in(config[kind][name]) & set(INPUTS)
            is_seeded = kind != "fields" and before.get("seed", 0) != config.get("seed", 0)
            if is_seeded or any(file.match(path) for file in differing for path in paths):
                changed.append((kind, name))
        for key in changed:
            self.mark(key)


def live(seed, steps=5, with_report=0.0):
    """One history in a folder of its own, and what happened in it. A fork server must be running."""
    logging.disable(logging.WARNING)
    with TemporaryDirectory() as folder, contextlib.chdir(folder), serving(Cds(Path(folder)).handler()) as url:
        os.environ.update(CDSAPI_URL=f"{url}/api", CDSAPI_KEY=KEY, ETESIAN_RETRY_SECONDS="0.02", NO_PROXY="127.0.0.1")
        history = History(seed, with_report)
        history.live(steps)
    return history.story


if __name__ == "__main__":
    start_fork_server()
    for given in sys.argv[1:]:
        print(*live(int(given)), sep="\n", flush=True)
