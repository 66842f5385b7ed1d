"""What Etesian does itself although a library has it, against that library."""

import os
from unittest.mock import patch

import numpy as np
from scipy import stats
from scipy.cluster.hierarchy import fcluster, ward

import etesian
from bench_conversion import write_months
from etesian.methods.classify.models import adjusted_rand
from etesian.methods.classify.ward import fit_ward
from etesian.methods.events.extremes import Pareto
from harness import Row, best_time
from inputs import scores, wind_store


def ward_row(steps, features=20, k=9):
    samples = scores(steps, features)
    seconds, tree = best_time(lambda: fit_ward(samples, k))
    theirs, labels = best_time(lambda: fcluster(ward(samples), k, "maxclust"), 2)
    quality = f"adjusted Rand index {adjusted_rand(tree.leaf_classes, labels):.3f}"
    return Row(f"Ward, {steps:,} × {features}", "SciPy", seconds, theirs, "1.3×", quality)


def pareto_row(sites=200, peaks=120):
    rng = np.random.default_rng(0)
    excess = stats.genpareto.rvs(rng.uniform(-0.3, 0.3, (sites, 1)), size=(sites, peaks), random_state=rng)
    seconds, fitted = best_time(lambda: Pareto.fit(excess))
    theirs, fits = best_time(lambda: np.array([stats.genpareto.fit(row, floc=0) for row in excess]), 1)

    def likelihood(shape, scale):
        return stats.genpareto.logpdf(excess, shape[:, None], 0, scale[:, None]).sum(axis=1)

    lead = likelihood(fitted.shape, fitted.scale) - likelihood(fits[:, 0], fits[:, 2])
    quality = f"log-likelihood {lead.min():+.0e} to {lead.max():+.0e}; ours also gives the intervals"
    return Row(f"Pareto fits, {sites} sites × {peaks} peaks", "SciPy", seconds, theirs, "1.3×", quality)


def without(name, job, peer, function):
    """The same call, with the function of this name declining."""
    seconds, ours = best_time(function)
    with patch(name, lambda *_: None):
        theirs, others = best_time(function)
    return Row(job, peer, seconds, theirs, "1.3×", "equal" if ours.equals(others) else "DIFFERENT")


def run(folder):
    os.chdir(folder)
    yield ward_row(2707)
    yield ward_row(10_000)
    yield pareto_row()
    for codec, zarr_format in (("Zstandard", 3), ("LZ4", 2)):
        wind_store("wind.zarr", 262_944, 1000, (16_384, 250), zarr_format)
        wind = etesian.field(source="files", path="wind.zarr", variable="wind")
        yield without(
            "etesian.storage.strict_zarr.Bands._decoded",
            f"events in 1 GB of Zarr, {codec}",
            "Zarr's decoding",
            lambda wind=wind: etesian.find_events(wind, above="p98").maps,
        )
    write_months(folder / "files", 24)
    yield without(
        "etesian.sources.gridded.layout.read_deflated",
        "convert 24 NetCDF files, zlib",
        "HDF5's decoding",
        lambda: etesian.field(source="files", path="files/*.nc", variable="msl").data[:24],
    )
    os.chdir(folder.parent)
