"""The difference between two samples whose members come in years."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from etesian.methods.statistics.contingency import ratio
from etesian.methods.statistics.significance import Estimate, jackknife, t_quantile


class Uncertain(NamedTuple):
    value: np.ndarray
    variance: np.ndarray
    freedom: np.ndarray

    @classmethod
    def of(cls, statistic: Callable[[np.ndarray], np.ndarray], years: np.ndarray) -> Uncertain:
        """`statistic` takes a mask of the members. Years with many members count for fewer degrees of freedom."""
        keys, sizes = np.unique(years, return_counts=True)
        variance, freedom = jackknife(np.array([statistic(years != year) for year in keys]))
        effective = sizes.sum() ** 2 / (sizes**2).sum()
        return cls(statistic(np.ones(len(years), bool)), variance, np.minimum(freedom, effective - 1))

    @classmethod
    def mean(cls, values: np.ndarray, years: np.ndarray) -> Uncertain:
        """Of the rows, without their gaps."""
        filled, is_known = np.nan_to_num(values), 1.0 * ~np.isnan(values)
        return cls.of(lambda used: ratio(used @ filled, used @ is_known), years)


class Contrast(NamedTuple):
    change: Estimate
    p: np.ndarray

    @classmethod
    def of(cls, first: Uncertain, second: Uncertain) -> Contrast:
        """Welch's test."""
        variance, change = first.variance + second.variance, second.value - first.value
        freedom = ratio(variance**2, sum(ratio(own.variance**2, own.freedom) for own in (first, second)))  # type: ignore[arg-type]
        p = 2 * special.stdtr(freedom, -ratio(np.abs(change), np.sqrt(variance)))
        return cls(Estimate.around(change, t_quantile(freedom) * np.sqrt(variance)), p)
