"""What Etesian does itself although a library has it, against that library."""

import numpy as np
from scipy import stats
from scipy.cluster.hierarchy import fcluster, ward

from etesian.methods.classify.models import adjusted_rand
from etesian.methods.classify.ward import fit_ward
from etesian.methods.events.extremes import Pareto
from harness import Row, best_time
from inputs import scores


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


def run(folder):
    yield ward_row(2707)
    yield ward_row(10_000)
    yield pareto_row()
