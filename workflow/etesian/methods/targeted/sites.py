"""From many sites' margins to a few numbers for each step, and from predictions of those back to each site's chance."""

from typing import NamedTuple

import numpy as np

from etesian.methods.statistics.contingency import ratio

MOST_SCORES = 40
FILLING_MODES, FILLING_ROUNDS = 10, 6
CURVE_POINTS = 300_000
LEAST_SLOPE = 0.1
"""A margin cannot make events rarer; without a signal the curve must still tell steps apart."""


def chance_from(log_odds: np.ndarray) -> np.ndarray:
    """SciPy's `expit` takes several times as long, since it is not in SIMD."""
    return 1 / (1 + np.exp(-np.maximum(log_odds, -80)))


def margin_scores(margin: np.ndarray) -> np.ndarray:
    """Principal components of steps × sites. A gap is filled from the other sites on the same step."""
    seen = ~np.isnan(margin)
    values = np.nan_to_num(margin - ratio(np.nansum(margin, axis=0), seen.sum(axis=0)))
    values = np.nan_to_num(ratio(values, np.sqrt(ratio((values**2).sum(axis=0), seen.sum(axis=0))))).astype(np.float32)
    for _ in range(FILLING_ROUNDS * (not seen.all())):
        axes = np.linalg.eigh(values.T @ values)[1][:, -min(FILLING_MODES, max(1, values.shape[1] // 4)) :]
        values = np.where(seen, values, values @ axes @ axes.T)
    return values @ np.linalg.eigh(values.T @ values)[1][:, ::-1][:, :MOST_SCORES]


class SiteLines(NamedTuple):
    """Each site's margin as a linear function of the scores. NaN for a site without values."""

    loadings: np.ndarray
    level: np.ndarray

    @classmethod
    def of(cls, margin: np.ndarray, scores: np.ndarray) -> SiteLines:
        design, seen = np.column_stack([scores, np.ones(len(scores))]), ~np.isnan(margin)
        gram, moments = design.T @ design, design.T @ np.where(seen, margin, 0)
        # As much as one more step of zeros, which steadies a site with few values.
        prior = np.diag(np.append(np.full(scores.shape[1], gram[:-1, :-1].diagonal().min() / len(scores) + 1e-6), 0))
        lines = np.linalg.solve(gram + prior, moments)
        for site in np.flatnonzero(~seen.all(axis=0) & seen.any(axis=0)):
            own = design[seen[:, site]]
            lines[:, site] = np.linalg.solve(own.T @ own + prior, moments[:, site])
        lines[:, ~seen.any(axis=0)] = np.nan
        return cls(lines[:-1].astype(np.float32), lines[-1].astype(np.float32))

    def spread(self, margin: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """The RMS error of each site's margin, from predicted scores."""
        errors = predicted @ self.loadings + self.level - margin
        return np.sqrt(ratio(np.nansum(errors**2, axis=0), (~np.isnan(margin)).sum(axis=0))).astype(np.float32)

    def over(self, spread: np.ndarray) -> SiteLines:
        """In units of the error. A constant site is sure of its side."""
        spread = np.maximum(spread, 1e-3 * np.abs(self.level) + 1e-30)
        return SiteLines(self.loadings / spread, self.level / spread)


class Curve(NamedTuple):
    """Log odds: `slope` times the site's own margin in errors, and a part that all sites share."""

    slope: float
    shared: np.ndarray
    """For each score."""
    intercept: float

    @classmethod
    def of(cls, lines: SiteLines, predicted: np.ndarray, event: np.ndarray, seen: np.ndarray) -> Curve:
        """Fitted to predictions for steps that were left out."""
        rows = np.random.default_rng(0).permutation(len(predicted))[: max(CURVE_POINTS // seen.shape[1], 5000)]
        own = predicted[rows] @ lines.loadings + lines.level
        mean = SiteLines(lines.loadings.mean(axis=1), lines.level.mean())
        overall = np.broadcast_to((predicted[rows] @ mean.loadings)[:, None], own.shape)
        slope, shared, intercept = _logistic(own[seen[rows]], overall[seen[rows]], event[rows][seen[rows]])
        return cls(slope, shared * mean.loadings, intercept)

    def lines(self, lines: SiteLines) -> SiteLines:
        """Of the log odds."""
        return SiteLines(self.slope * lines.loadings + self.shared[:, None], self.slope * lines.level + self.intercept)


def _logistic(own: np.ndarray, overall: np.ndarray, event: np.ndarray) -> tuple[float, float, float]:
    """By Newton's method on binned values, with a slight penalty against separation."""
    own = own.clip(-20, 20)
    cell = 0
    for values, size in ((own, 400), (overall, 40)):
        cell = cell * size + ((values - values.min()) * ((size - 1) / (np.ptp(values) + 1e-9))).astype(int)
    count = np.bincount(cell)
    own, overall, events = (np.bincount(cell, values)[count > 0] for values in (own, overall, event))
    count = count[count > 0]
    design = np.column_stack([own / count, overall / count, np.ones(len(count))])

    def fitted(weights: np.ndarray, free: slice) -> np.ndarray:
        columns = design[:, free]
        for _ in range(40):
            chance = chance_from(design @ weights)
            curvature = columns.T * (count * chance * (1 - chance)) @ columns + 0.1 * np.eye(columns.shape[1])
            step = np.linalg.solve(curvature, columns.T @ (events - count * chance) - 0.1 * weights[free])
            weights[free] += step / max(1, np.abs(step).max())
            if np.abs(step).max() < 1e-6:
                break
        return weights

    weights = fitted(np.zeros(3), slice(None))
    if min(weights[0], weights[:2].sum()) < LEAST_SLOPE:
        slope = max(weights[0], LEAST_SLOPE)
        weights = fitted(np.array([slope, max(weights[:2].sum(), LEAST_SLOPE) - slope, weights[2]]), slice(2, None))
    return float(weights[0]), float(weights[1]), float(weights[2])
