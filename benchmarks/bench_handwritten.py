"""What Etesian does itself although a library has it, against that library."""

import contextlib
import io
from functools import partial
from unittest.mock import patch

import numpy as np
from scipy import stats
from scipy.cluster.hierarchy import fcluster, ward

import etesian
from bench_conversion import write_months
from etesian.config.fields import FilesField
from etesian.methods.classify.models import adjusted_rand
from etesian.methods.classify.ward import fit_ward
from etesian.methods.events.extremes import Pareto
from etesian.report.output.canvas import draw
from etesian.report.output.images import png
from etesian.sources.gridded.files import FilesSource
from harness import Row, best_time
from inputs import scores
from support.helpers import run as run_study
from support.helpers import small_study


def ward_row(steps, features=20, k=9):
    samples = scores(steps, features)
    seconds, tree = best_time(lambda: fit_ward(samples, k))
    theirs, labels = best_time(lambda: fcluster(ward(samples), k, "maxclust"), 2)
    quality = f"adjusted Rand index {adjusted_rand(tree.leaf_classes, labels):.3f}"
    return Row(f"Ward, {steps:,} × {features}", "SciPy", seconds, theirs, quality)


def pareto_row(sites=200, peaks=120):
    rng = np.random.default_rng(0)
    excess = stats.genpareto.rvs(rng.uniform(-0.3, 0.3, (sites, 1)), size=(sites, peaks), random_state=rng)
    seconds, fitted = best_time(lambda: Pareto.fit(excess))
    theirs, fits = best_time(lambda: np.array([stats.genpareto.fit(row, floc=0) for row in excess]), 1)

    def likelihood(shape, scale):
        return stats.genpareto.logpdf(excess, shape[:, None], 0, scale[:, None]).sum(axis=1)

    lead = likelihood(fitted.shape, fitted.scale) - likelihood(fits[:, 0], fits[:, 2])
    quality = f"log-likelihood {lead.min():+.0e} to {lead.max():+.0e}; ours also gives the intervals"
    return Row(f"Pareto fits, {sites} sites × {peaks} peaks", "SciPy", seconds, theirs, quality)


def inflating_row(folder):
    write_months(folder / "files", 6)
    paths = sorted(map(str, folder.glob("files/*.nc")))
    source = FilesSource(paths, FilesField(source="files", path=paths, variable="msl"), folder)
    read = partial(source.read, np.arange(len(source.times)))
    seconds, ours = best_time(read)
    with patch("etesian.sources.gridded.layout.read_deflated", lambda *_: None):
        theirs, others = best_time(read)
    quality = "equal" if np.array_equal(ours, others) else "DIFFERENT"
    return Row("read 6 compressed NetCDF files", "HDF5's decoding", seconds, theirs, quality)


def figures_row(folder):
    """Each side gets figures that were never drawn."""

    def ours(figure):
        image, pdf = draw(figure, 300)
        return png(image, 300), pdf

    def theirs(figure):
        files = io.BytesIO(), io.BytesIO()
        figure.savefig(files[0], format="png", dpi=300)
        figure.set_layout_engine(None)
        figure.savefig(files[1], format="pdf")
        return tuple(file.getvalue() for file in files)

    def timed(save):
        figures = [figure for node in (results.patterns.som, results.links.link) for figure in node.plots().values()]
        seconds, files = best_time(lambda: list(map(save, figures)), 1)
        return seconds, len(files), sum(len(file) for pair in files for file in pair) / 1e6

    with contextlib.chdir(folder):
        run_study(small_study())
        results = etesian.open_results("results/test")
        (seconds, count, size), (others, _, their_size) = (min(timed(save), timed(save)) for save in (ours, theirs))
    quality = f"{size:.1f} against {their_size:.1f} MB"
    return Row(f"{count} figures as PNG and PDF", "Matplotlib's `savefig`", seconds, others, quality)


def run(folder):
    yield ward_row(2707)
    yield ward_row(10_000)
    yield pareto_row()
    yield inflating_row(folder)
    yield figures_row(folder)
