"""Brier scores on years that the rates have not seen.

A site's forecast is its climatology plus the pattern's departure from it, which `prior` steps of climatology
shrink. So patterns that know only the month or the hour forecast climatology, and score zero.
"""

from collections.abc import Sequence

import numpy as np

from etesian.methods.numerics.nearest import group_sums
from etesian.methods.statistics.contingency import ratio
from etesian.methods.statistics.significance import Estimate, half_width

PRIOR_DAYS = 5
FORECAST, CLIMATOLOGY = 0, 1
"""Their places along the axis of length 2 in arrays of errors."""


def _climatology(observed: np.ndarray, events: np.ndarray, strata: np.ndarray) -> np.ndarray:
    """For each row. A stratum that training lacks gets the site's overall rate, and an unseen site NaN."""
    count = int(strata.max()) + 1
    observed, events = group_sums(observed, strata, count), group_sums(events, strata, count)
    return np.where(observed > 0, ratio(events, observed), ratio(events.sum(axis=0), observed.sum(axis=0)))[strata]


def _squared_errors(forecasts: Sequence[np.ndarray], observed: np.ndarray, events: np.ndarray) -> np.ndarray:
    clipped = np.clip(forecasts, 0, 1)
    return np.nansum(events * (1 - clipped) ** 2 + (observed - events) * clipped**2, axis=1)


class Cells:
    """Observed steps and events of each fold, pattern and stratum, at each site."""

    def __init__(
        self, observed: np.ndarray, event: np.ndarray, labels: np.ndarray, strata: np.ndarray, folds: np.ndarray
    ) -> None:
        layers, count = int(strata.max()) + 1, int(folds.max()) + 1
        keys, cell = np.unique(labels * layers + strata, return_inverse=True)
        self.labels, self.strata = np.divmod(keys, layers)
        sums = [group_sums(part, folds * len(keys) + cell, count * len(keys), np.float32) for part in (observed, event)]
        self.counts = np.stack([part.reshape(count, len(keys), -1) for part in sums], axis=1)
        self.total = self.counts.sum(axis=0, dtype=np.float64)

    def forecast(self, without: Sequence[int], prior: float) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's forecast and climatology, from all other folds."""
        observed, events = self.total - self.counts[list(without)].sum(axis=0)
        usual, count = _climatology(observed, events, self.strata), int(self.labels.max()) + 1
        excess = group_sums(events - observed * usual, self.labels, count)
        return usual + (excess / (group_sums(observed, self.labels, count) + prior))[self.labels], usual

    def errors(self, fold: int, prior: float, also_without: Sequence[int] = ()) -> np.ndarray:
        """The summed squared errors of the forecast and of climatology in one fold: 2 × sites."""
        return _squared_errors(self.forecast([fold, *also_without], prior), *self.counts[fold])


def fold_errors(
    observed: np.ndarray, event: np.ndarray, labels: np.ndarray, strata: np.ndarray, folds: np.ndarray, prior: float,
    nested: bool = False,
) -> np.ndarray:  # fmt: skip
    """Scored fold × other fold left out × 2 × sites. Unless nested, the second axis has only the fold itself.

    `labels` has one row, or one for each fold if the classification was refitted without it.
    """
    count, errors = int(folds.max()) + 1, []
    for fold in range(count):
        if fold < len(labels):
            cells = Cells(observed, event, labels[fold], strata, folds)
        others = range(count) if nested else [fold]
        errors.append([cells.errors(fold, prior, [] if other == fold else [other]) for other in others])
    return np.array(errors)


def soft_fold_errors(
    observed: np.ndarray, event: np.ndarray, membership: np.ndarray, strata: np.ndarray, folds: np.ndarray, prior: float
) -> np.ndarray:
    """Folds × 2 × sites. Departures are fitted to the memberships by least squares, as they are to labels."""
    errors = []
    for fold in range(int(folds.max()) + 1):
        test, member = folds == fold, membership[min(fold, len(membership) - 1)].astype(np.float32)
        seen, size = observed & ~test[:, None], member.shape[1]
        usual = _climatology(seen, event & seen, strata).astype(np.float32)
        if observed.all():
            gram = (member[~test].T @ member[~test])[None]
        else:
            gram = np.stack([seen.T.astype(np.float32) @ (member * member[:, [k]]) for k in range(size)], axis=1)
        excess = np.where(seen, event - usual, 0).T @ member
        departure = np.linalg.solve(gram + prior * np.eye(size), excess[..., None])[..., 0]
        forecasts = [usual[test] + member[test] @ departure.T, usual[test]]
        errors.append(_squared_errors(forecasts, observed[test].astype(float), event[test].astype(float)))
    return np.array(errors)


def _skill(errors: np.ndarray) -> np.ndarray:
    return 1 - ratio(errors[..., FORECAST, :], errors[..., CLIMATOLOGY, :])


def skill_of(errors: np.ndarray, rival: np.ndarray | None = None) -> Estimate:
    """Each region's skill and its interval, from folds × 2 × regions; with a rival, of the paired difference."""
    value, left_out = _skill(errors.sum(axis=0)), _skill(errors.sum(axis=0) - errors)
    if rival is not None:
        value, left_out = value - _skill(rival.sum(axis=0)), left_out - _skill(rival.sum(axis=0) - rival)
    return Estimate.around(value, half_width(left_out))


def nested_choices(errors: np.ndarray) -> np.ndarray:
    """For each fold, the candidate that is best without it, from candidates × scored fold × fold left out."""
    return (errors.sum(axis=1) - np.diagonal(errors, axis1=1, axis2=2)).argmin(axis=0)
