"""Classify each time step."""

import logging
from pathlib import Path

import numpy as np
import xarray as xr

from etesian.methods.kmeans import elbow_and_choice
from etesian.methods.nearest import explained_variation, nearest
from etesian.methods.som import Lattice, Training, fit_by_minisom, fit_som
from etesian.results import read_netcdf, times_of, write_csv, write_netcdf
from etesian.study.jobs import Job
from etesian.study.patterns import SomPatterns

log = logging.getLogger(__name__)


def run(job: Job, out: Path) -> None:
    node = job.node()
    features = read_netcdf(job.input("features", node.features) / "features.nc")
    samples, times, quality = features.scores.values, times_of(features), {}
    attrs = {"settings": node.model_dump_json(), "fields": features.attrs["fields"]}
    if isinstance(node, SomPatterns):
        lattice = Lattice(node.shape, node.topology)
        steps = node.epochs * (len(samples) if node.training == "online" else 1) if node.epochs else node.steps
        training = Training(node.training, steps, node.sigma, node.sigma_end, node.learning_rate, node.decay)
        training = training.resolved(lattice)
        fit = fit_by_minisom if node.engine == "minisom" else fit_som
        som = fit(samples, lattice, training, node.starts, job.settings["seed"])
        centres, quality["topographic_error"], attrs["layout"] = (
            som.centres,
            som.topographic_error,
            node.shape,
        )
    else:
        k = None if node.k == "auto" else node.k
        clustering, curve = elbow_and_choice(samples, k, node.k_max, node.starts, job.settings["seed"])
        write_csv(curve, out / "elbow.csv")
        centres = clustering.by_frequency().centres
    labels, distance = nearest(samples, centres)
    write_csv({"time": times.text(), "pattern": labels + 1, "distance": distance}, out / "labels.csv")
    quality |= {
        "quantization_error": distance.mean(),
        "explained_variation": explained_variation(samples, labels),
    }
    write_csv({key: [value] for key, value in quality.items()}, out / "quality.csv")
    dataset = xr.Dataset(
        {
            "label": ("time", labels + 1),
            "centres": (("pattern", "feature"), centres),
            "name": ("pattern", np.arange(1, len(centres) + 1).astype(str)),
            "frequency": ("pattern", np.bincount(labels, minlength=len(centres)) / len(labels)),
        },
        {"time": times.coordinate(), "pattern": np.arange(1, len(centres) + 1), "feature": features.feature},
        attrs,
    )
    write_netcdf(dataset, out / "patterns.nc")
