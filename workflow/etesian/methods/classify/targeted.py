"""Patterns chosen to separate events, yet assigned from the circulation alone.

Kernel ridge regression predicts each site's distance from its threshold, one logistic curve turns that into
a probability, and k-means groups the steps whose maps of probability are alike.
"""

from dataclasses import dataclass, replace
from functools import cache, reduce

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from etesian.methods import UnfitInput
from etesian.methods.classify.kmeans import check_size, cluster
from etesian.methods.classify.models import Model, softmax, squared_distances
from etesian.methods.numerics.parallel import one_blas_thread, ordered_map, slices

LANDMARKS = 1000
MAX_SAMPLES = 20_000
"""Longer records are thinned for training: neighbouring hours say nearly the same."""
BANDWIDTH = 0.3
PENALTIES = 0.1 * 4.0 ** np.arange(-2, 5)
USUAL_PENALTY = 3
INNER_FOLDS = 3
SOFTNESS = 3
"""Membership falls by a factor e over this many mean squared distances to the centres."""


def _kernel(scaled: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    exponent = scaled @ (2 * BANDWIDTH * landmarks.T)
    exponent -= BANDWIDTH * (scaled**2).sum(axis=1, keepdims=True)
    exponent -= BANDWIDTH * (landmarks**2).sum(axis=1)
    return np.exp(exponent, out=exponent)


def _root_probability(logits: np.ndarray) -> np.ndarray:
    """The root evens out the noise of small and large probabilities, and keeps rare classes from shrinking to days."""
    return np.sqrt(0.5 + 0.5 * np.tanh(logits / 2))


@dataclass(frozen=True)
class Targeted(Model):
    """Its centres are maps of root probability."""

    mean: np.ndarray
    scale: np.ndarray
    landmarks: np.ndarray
    slopes: np.ndarray
    intercepts: np.ndarray
    temperature: float

    def distances(self, kernel: np.ndarray) -> np.ndarray:
        return squared_distances(_root_probability(kernel @ self.slopes + self.intercepts), self.centres)

    def chances(self, samples: np.ndarray) -> np.ndarray:
        """Steps × sites, as the regression gives them before they are grouped."""
        kernel = _kernel((samples - self.mean) / self.scale, self.landmarks)
        return _root_probability(kernel @ self.slopes + self.intercepts) ** 2

    def soften(self, distances: np.ndarray) -> np.ndarray:
        return softmax(-distances / self.temperature)

    def _distances(self, samples: np.ndarray) -> np.ndarray:
        def part(rows: slice) -> np.ndarray:
            return self.distances(_kernel((samples[rows] - self.mean) / self.scale, self.landmarks))

        return np.vstack(list(ordered_map(part, slices(len(samples), 2048))))

    def assign(self, samples: np.ndarray, joined: np.ndarray | None = None) -> np.ndarray:
        return self._distances(samples).argmin(axis=1)

    def membership(self, samples: np.ndarray) -> np.ndarray:
        return self.soften(self._distances(samples))


def _logistic(x: np.ndarray, event: np.ndarray) -> np.ndarray:
    """Slope and intercept, by Newton's method on binned values, with a slight penalty against separation."""
    edges = np.linspace(x.min(), x.max() + 1e-9, 513)
    bins = ((x - edges[0]) / (edges[1] - edges[0])).astype(int).clip(0, 511)
    count, events = np.bincount(bins, minlength=512), np.bincount(bins, event, 512)
    design = np.column_stack([np.bincount(bins, x, 512) / np.maximum(count, 1), np.ones(512)])
    weights = np.zeros(2)
    for _ in range(25):
        p = _root_probability(design @ weights) ** 2
        curvature = design.T * (count * p * (1 - p)) @ design + 0.1 * np.eye(2)
        weights += np.linalg.solve(curvature, design.T @ (events - count * p) - 0.1 * weights)
    return weights


class Trainer:
    """Holds what does not depend on the events, so that each fold pays only for its own regression.

    `margin` is steps × sites: how far beyond its threshold each value lies. `blocks` numbers the years.
    """

    def __init__(self, samples: np.ndarray, margin: np.ndarray, event: np.ndarray, blocks: np.ndarray) -> None:
        known = np.flatnonzero(~np.isnan(margin).all(axis=1))
        # At random, since an even stride could fall in step with the hour of the day.
        self.rows = np.sort(np.random.default_rng(0).permutation(known)[:MAX_SAMPLES])
        self.samples, self.margin, self.event, self.blocks = (a[self.rows] for a in (samples, margin, event, blocks))
        # Half-way whitening lets small scales count without drowning the large ones.
        self.mean, self.scale = self.samples.mean(axis=0), np.sqrt(self.samples.std(axis=0)) + 1e-30
        self.scale = self.scale * np.sqrt((((self.samples - self.mean) / self.scale) ** 2).sum(axis=1).mean())
        self.scaled = scaled = (self.samples - self.mean) / self.scale
        self.landmarks = scaled[np.linspace(0, len(scaled) - 1, min(LANDMARKS, len(scaled) // 2 + 1)).astype(int)]
        with one_blas_thread():
            size, axes = np.linalg.eigh(_kernel(self.landmarks, self.landmarks))
            solid = size > 1e-8 * size[-1]
            self.whitening = axes[:, solid] / np.sqrt(size[solid])
            self.basis = _kernel(scaled, self.landmarks) @ self.whitening
        self.basis_mean = self.basis.mean(axis=0)
        self.basis -= self.basis_mean

    def _regress(self, basis: np.ndarray, target: np.ndarray, blocks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Coefficients, and predictions for years left out, at the penalty that does best on those."""
        years = np.unique(blocks, return_inverse=True)[1]
        inner = (years if years.max() + 1 >= INNER_FOLDS else np.arange(len(years)) * 12 // len(years)) % INNER_FOLDS
        grams, moments, parts = [], [], []
        for fold in range(INNER_FOLDS):
            x = basis[inner == fold]
            grams.append(x.T @ x)
            moments.append((target[inner == fold].T @ x).T)
            parts.append(x.astype(np.float32))
        gram, moment = reduce(np.add, grams), reduce(np.add, moments)

        def solve(matrix: np.ndarray, right: np.ndarray, penalty: float) -> np.ndarray:
            np.fill_diagonal(matrix, matrix.diagonal() + penalty)
            # Transposed, it lies as LAPACK wants it.
            return cho_solve(cho_factor(matrix.T, overwrite_a=True, check_finite=False), right, check_finite=False)

        @cache
        def trial(step: int) -> tuple[float, np.ndarray]:
            predicted = np.empty(target.shape, np.float32)
            for fold, x in enumerate(parts):
                slopes = solve(gram - grams[fold], moment - moments[fold], PENALTIES[step])
                predicted[inner == fold] = x @ slopes.astype(np.float32)
            return ((predicted - target) ** 2).sum(), predicted

        # The error has one valley, so the search walks down into it from the usual place.
        best = USUAL_PENALTY
        for way in (-1, 1):
            while 0 <= best + way < len(PENALTIES) and trial(best + way)[0] < trial(best)[0]:
                best += way
        held_out = trial(best)[1]
        return solve(gram, moment, PENALTIES[best]), held_out

    def fit(self, use: np.ndarray, k: int, starts: int, seed: int) -> Targeted:
        """From the steps that `use` marks. Classes are numbered by falling probability of events."""
        rows = np.flatnonzero(use[self.rows])
        check_size(self.samples[rows], max(k, 12))
        varies = np.fmax.reduce(self.margin[rows]) > np.fmin.reduce(self.margin[rows])
        margin, event = self.margin[rows][:, varies].astype(float), self.event[rows][:, varies]
        if not event.any():
            raise UnfitInput("a training period holds no event to aim at; ease the threshold, or add years")
        seen, level, size = ~np.isnan(margin), np.nanmean(margin, axis=0), np.nanstd(margin, axis=0)
        target, basis = np.nan_to_num((margin - level) / size), self.basis[rows]
        centre = basis.mean(axis=0)
        basis -= centre
        with one_blas_thread():
            coefficients, held_out = self._regress(basis, target, self.blocks[rows])
            error = np.sqrt(((held_out - target) ** 2).sum(axis=0, where=seen) / seen.sum(axis=0))
            slope, intercept = _logistic(((held_out + level / size) / error)[seen], event[seen])
            # A margin cannot make events rarer; without a signal the curve must still tell steps apart.
            gain = max(slope, 0.1) / error
            coefficients, intercepts = coefficients * gain, level / size * gain + intercept
            roots = _root_probability(basis @ coefficients + intercepts)
            slopes = self.whitening @ coefficients
        (found,) = cluster(roots, [k], starts, seed)
        intercepts = intercepts - (centre + self.basis_mean) @ coefficients
        temperature = SOFTNESS * found.inertia / len(roots) + 1e-12
        model = Targeted(found.centres, self.mean, self.scale, self.landmarks, slopes, intercepts, temperature)
        return replace(model, centres=found.centres[np.argsort(-(found.centres**2).sum(axis=1), kind="stable")])

    def out_of_fold(self, full: Targeted, years: np.ndarray, starts: int, seed: int) -> list[Targeted]:
        """A model without each year, with its classes matched to the full fit's."""
        from scipy.optimize import linear_sum_assignment

        reference, kernel = full.membership(self.samples), _kernel(self.scaled, self.landmarks)

        def without(year: int) -> Targeted:
            model, trained = self.fit(years != year, full.classes, starts, seed), self.blocks != year
            cost = squared_distances(reference[trained].T, model.soften(model.distances(kernel))[trained].T)
            return model.reordered(linear_sum_assignment(cost)[1])

        return list(ordered_map(without, np.unique(years).tolist()))
