"""The cold-extremes paper's methods against R's MASS and kohonen (Debian: r-cran-mass, r-cran-kohonen)."""

import subprocess
from pathlib import Path

import numpy as np
import yaml
from scipy.spatial.distance import pdist

import etesian
from bench_methods import quantization_error
from etesian.methods.classify.partitions import outer_days
from etesian.methods.classify.som import Lattice, Training, fit_som
from harness import Row, best_time, isolated
from inputs import pressure

HERE = Path(__file__).parent
DAYS, POINTS = 5899, 5673


def in_r(task, folder, samples, *settings):
    samples.astype(float).tofile(folder / "samples")
    seconds = subprocess.check_output(
        ["Rscript", HERE / "peers.R", task, folder, *map(str, (*samples.shape, *settings))]
    )
    return float(seconds), np.fromfile(folder / "result")


def regional_pressure(days, points):
    """Two modes hold about 85% of the variance, as in the paper's domain."""
    return pressure(days, points, slope=2.3, noise=0.02)


def stress(samples, embedding):
    wanted = pdist(samples)
    return ((wanted - pdist(embedding)) ** 2 / wanted).sum() / wanted.sum()


def map_many():
    fitted = etesian.Sammon().fit(regional_pressure(90_000, 64))
    return fitted.stress_, fitted.landmark_stress_


def sammon_rows(folder, samples):
    etesian.EOF(2).fit_transform(samples).astype(float).tofile(folder / "start")
    theirs, embedding = in_r("sammon", folder, samples)
    seconds, fitted = best_time(lambda: etesian.Sammon().fit(samples))
    quality = f"stress {stress(samples, fitted.embedding_):.4f} against {stress(samples, embedding.reshape(-1, 2)):.4f}"
    yield Row("Sammon map, 5,899 × 64", "`MASS::sammon`, given distances and start", seconds, theirs, quality)
    seconds, memory, (every, landmarks) = isolated(map_many, repeats=1)
    quality = f"{memory:.2f} GB; stress {every:.4f}, and {landmarks:.4f} among the landmarks"
    yield Row("Sammon map, 90,000 × 64", "none", seconds, None, quality)


def online_row(folder, samples):
    theirs, codes = min(
        (in_r("som", folder, samples, 5, 6, 100, 0.05, 0.01, 5, 1) for _ in range(3)), key=lambda r: r[0]
    )
    settings = {"sigma": 5, "sigma_end": 1, "learning_rate": 0.05, "learning_rate_end": 0.01, "decay": "kohonen"}
    seconds, fitted = best_time(lambda: etesian.SOM((5, 6), "online", 100 * DAYS, **settings).fit(samples))
    quality = f"quantization error {fitted.quantization_error_:.0f} against {quantization_error(samples, codes):.0f}"
    return Row("online SOM 5 × 6, 5,899 × 64, 100 epochs", "kohonen", seconds, theirs, quality)


def experiment_row(folder):
    field = regional_pressure(DAYS, POINTS)
    study = yaml.safe_load((HERE.parent / "config/studies/central-europe-cold.yaml").read_text())
    ours, plane = best_time(lambda: etesian.Sammon().fit_transform(etesian.EOF(0.999).fit_transform(field)), 1)
    theirs, errors, each_step = 0, [], {}
    for node in (node for node in study["patterns"].values() if node["method"] == "som"):
        samples, shape = field[outer_days(plane, node.get("drop_inner", 0))], tuple(node["shape"])
        phases = [
            Training(
                "online",
                phase["epochs"] * len(samples),
                decay="kohonen",
                **{k: v for k, v in phase.items() if k != "epochs"},
            )
            for phase in node["phases"]
        ]
        seconds, found = best_time(lambda s=samples, at=shape, p=phases: fit_som(s, Lattice(at), p, 10, 0), 1)
        if shape not in each_step:
            # The difference of two runs leaves out kohonen's set-up.
            short, long = (in_r("som", folder, samples, *shape, epochs, 0.05, 0.01, 5, 1)[0] for epochs in (1, 4))
            each_step[shape] = (long - short) / 3 / len(samples)
        ours, theirs = ours + seconds, theirs + 10 * each_step[shape] * sum(phase.steps for phase in phases)
        errors.append(quantization_error(field, found.centres) / np.sqrt(POINTS))
    quality = f"RMS errors on the full field, in Pa: {', '.join(f'{error:.0f}' for error in errors)}"
    return Row("7 SOMs × 10 starts × 4,000 epochs, 5,899 × 5,673", "kohonen, from 3 epochs", ours, theirs, quality)


def run(folder):
    samples = regional_pressure(DAYS, 64).astype(float)
    yield from sammon_rows(folder, samples)
    yield online_row(folder, samples)
    yield experiment_row(folder)
