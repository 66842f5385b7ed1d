"""The largest jobs: EOFs of a global quarter-degree field, and events in 200 GB. Needs 45 GB of disk."""

import contextlib
import json
import os
import shutil
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import xarray as xr

from etesian.config.fields import SyntheticField
from etesian.config.loading import load_study
from etesian.planning.plan import Plan
from etesian.planning.resources import memory_mb
from etesian.runtime import execution
from etesian.runtime.launch import prepare_process
from etesian.sources.summary import Tally, record_of
from etesian.sources.synthetic import SyntheticSource
from etesian.storage import field_store
from harness import Row, isolated
from support.samples import red_series

GLOBE, MODES = (721, 1440), 200
EOFS = {
    "name": "eofs",
    "fields": {"z": {"source": "files", "path": "files/*.nc", "variable": "z"}},
    "features": {"pcs": {"method": "eof", "fields": "z", "modes": 20, "weights": "none"}},
}
WIND = {"source": "synthetic", "variable": "wind_speed", "step": "1h", "start": 1991, "end": 2020, "noise": 1}
BAND, BANDS, DISTINCT_YEARS = (8, 1370), 18, 5
CHUNK = (48, BAND[0] * BAND[1])
"""As in the store of a global hourly field."""


def gales(limit):
    wind = WIND | {"shape": [BANDS * BAND[0], BAND[1]]}
    return {"name": "gales", "fields": {"wind": wind}, "events": {"gales": {"field": "wind", "above": limit}}}


def run_job(folder, config, rule):
    """Returns how often a chunk was decoded, at least and at most, and the MB that the job would request."""
    prepare_process()
    os.chdir(folder)
    (job,) = (job for job in Plan(load_study(config)).jobs() if job.rule == rule)
    decoded, chunk = Counter(), field_store.StoredField.chunk

    def counted(field, *place):
        decoded[place] += 1
        return chunk(field, *place)

    requested = memory_mb(job, 2, 1)
    with patch.object(field_store.StoredField, "chunk", counted):
        execution.run(job)
    return int(np.median([*decoded.values()] or [0])), requested


def timed(name, folder, config, rule, quality):
    seconds, memory, (decodings, requested) = isolated(run_job, str(folder), config, rule, repeats=1)
    facts = [f"{memory:.1f} GB of the {requested / 1000:.1f} requested", *filter(None, [quality(decodings)])]
    return Row(name, "none", seconds, None, "; ".join(facts))


def write_winters(folder):
    """Returns the exact share of the variance in each EOF."""
    folder.mkdir(parents=True)
    rng, days = np.random.default_rng(0), pd.date_range("1989", "2018-12-31")
    days = days[days.month.isin([12, 1, 2])]
    scores = red_series(len(days), MODES, 0.8, rng) * np.arange(1, MODES + 1, dtype=np.float32) ** -0.75
    maps = rng.standard_normal((MODES, np.prod(GLOBE)), np.float32)
    for month in days.to_period("M").unique():
        own = days.to_period("M") == month
        coords = {"time": days[own], "lat": np.linspace(-90, 90, GLOBE[0]), "lon": np.arange(GLOBE[1]) / 4}
        values = (5500 + 50 * scores[own] @ maps).reshape(-1, *GLOBE)
        xr.Dataset({"z": (list(coords), values, {"units": "m"})}, coords).to_netcdf(folder / f"{month}.nc")
    variance = np.sort(np.linalg.eigvals(np.cov(scores.T) @ (maps @ maps.T)).real)[::-1]
    return variance / variance.sum()


def eofs(folder):
    exact = write_winters(folder / "files")[:20]

    def quality(passes):
        found = pd.read_csv(folder / "results/eofs/features/pcs/variance.csv").explained
        return f"{passes} passes; variance error {np.abs(found / exact - 1).max():.0e}"

    yield timed("convert 2,707 × 1,038,240, 11 GB", folder, EOFS, "fields.z", lambda _: "")
    yield timed("20 EOFs of it", folder, EOFS, "features.pcs", quality)
    shutil.rmtree(folder)


def write_linked_store(job):
    """Every band of sites has the first one's chunks, and the years repeat. Returns the series of a few sites."""
    whole = SyntheticSource(job.node())
    band = SyntheticSource(SyntheticField(**WIND, shape=BAND))
    manifest, years, pieces, distinct, series = Path(job.target), whole.times.year, [], {}, []
    for year in np.unique(years).tolist():
        steps, folder = np.flatnonzero(years == year), manifest.parent / f"linked/{year}.zarr"
        (folder / "values").mkdir(parents=True)
        checksums = []
        for row, start in enumerate(range(0, len(steps), CHUNK[0])):
            if (key := (year % DISTINCT_YEARS, row)) not in distinct:
                values = band.read(steps[start] + np.arange(CHUNK[0]))
                (checksum,) = field_store.write_slab(folder, row, values, CHUNK)
                distinct[key] = folder / f"values/{row}.0", checksum, values[:, ::1000].copy()
            file, checksum, some = distinct[key]
            for column in range(BANDS):
                with contextlib.suppress(FileExistsError):
                    os.link(file, folder / f"values/{row}.{column}")
            checksums.append([checksum] * BANDS)
            series.append(some[: len(steps) - start])
        field_store.seal_piece(folder, whole, whole.times[steps], CHUNK, checksums, asdict(Tally()))
        pieces.append({"path": f"linked/{year}.zarr", **field_store.piece_record(folder)})
    entries = {"identity": job.identity, "fetched": "", "pieces": pieces, "record": record_of(whole, [], Tally(1))}
    field_store.write_manifest(manifest, whole, json.loads(json.dumps(entries)))
    return np.vstack(series)


def events(folder):
    folder.mkdir()
    with contextlib.chdir(folder):
        series = write_linked_store(Plan(load_study(gales("p98"))).nodes["fields", "wind"])
    for percent, name in ((98, "events above p98 in 262,992 × 197,280, 208 GB"), (99, "then above p99")):

        def quality(decodings, percent=percent):
            found = xr.load_dataset(folder / "results/gales/events/gales/threshold.nc").threshold.values
            exact = np.percentile(series.astype(float), percent, axis=0)
            error = np.abs(found.reshape(BANDS, -1)[:, ::1000] - exact).max()
            return f"decodings of each chunk: {decodings}; thresholds within {error:.0e} of NumPy's"

        yield timed(name, folder, gales(f"p{percent}"), "events.gales", quality)
    shutil.rmtree(folder)


def run(folder):
    yield from eofs(folder / "eofs")
    yield from events(folder / "events")
