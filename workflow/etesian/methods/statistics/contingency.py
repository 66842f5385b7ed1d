"""Events counted by pattern, site and region."""

from dataclasses import dataclass, fields
from operator import add
from typing import Any, Self

import numpy as np

from etesian.methods.numerics.nearest import group_sums


def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """NaN where there is nothing to divide by."""
    return top / np.where(bottom > 0, bottom, np.nan)


@dataclass(frozen=True)
class Additive:
    """Sums over sites, which add up part by part."""

    def parts(self) -> list[Any]:
        return [getattr(self, key.name) for key in fields(self)]

    def __add__(self, other: Self) -> Self:
        return type(self)(*map(add, self.parts(), other.parts(), strict=True))

    def over(self, weights: np.ndarray) -> Self:
        """From sites to regions, with a site × region matrix of weights."""
        return type(self)(
            *(part.over(weights) if isinstance(part, Additive) else part @ weights for part in self.parts())
        )


@dataclass(frozen=True)
class Counts(Additive):
    """Observed steps and events."""

    observed: np.ndarray
    events: np.ndarray

    def by(self, groups: np.ndarray, count: int) -> Counts:
        return Counts(*(group_sums(part, groups, count) for part in self.parts()))


def link_table(regional: Counts, labels: np.ndarray, patterns: int, region_weight: np.ndarray) -> dict[str, np.ndarray]:
    """Patterns × regions, from the counts of each step and region."""
    total = regional.by(labels, patterns)
    rate = ratio(total.events, total.observed)
    return {
        "steps": np.broadcast_to(np.bincount(labels, minlength=patterns)[:, None], rate.shape),
        "events": ratio(total.events, region_weight),
        "rate": rate,
        "share": ratio(total.events, total.events.sum(axis=0)),
        "lift": ratio(rate, ratio(total.events.sum(axis=0), total.observed.sum(axis=0))),
        "correlation": _correlation(ratio(regional.events, regional.observed), labels, patterns),
    }


def _correlation(fraction: np.ndarray, labels: np.ndarray, patterns: int) -> np.ndarray:
    """Pearson's r of each pattern's 0/1 series with each column, over the steps that the column has."""
    seen = ~np.isnan(fraction)
    steps = seen.sum(axis=0)
    departure = np.nan_to_num(fraction - ratio(np.nansum(fraction, axis=0), steps))
    inside = group_sums(seen, labels, patterns)
    spread = np.sqrt(inside * (1 - ratio(inside, steps)) * (departure**2).sum(axis=0))
    return ratio(group_sums(departure, labels, patterns), spread)
