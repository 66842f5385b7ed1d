"""Intervals from leaving out blocks of a record, and the false discovery rate."""

from typing import NamedTuple

import numpy as np
from scipy import special

from etesian.methods.statistics.contingency import ratio

CONFIDENCE = 0.95


class Estimate(NamedTuple):
    """With the ends of its interval."""

    value: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def around(cls, value: np.ndarray, margin: np.ndarray) -> Estimate:
        return cls(value, value - margin, value + margin)


def t_quantile(freedom: np.ndarray | float) -> np.ndarray:
    return special.stdtrit(np.where(np.asarray(freedom) > 0, freedom, np.nan), 0.5 + CONFIDENCE / 2)


def jackknife(left_out: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The variance of an estimate and its degrees of freedom, from its values without each block."""
    count = np.isfinite(left_out).sum(axis=0)
    departure = np.nan_to_num(left_out - ratio(np.nansum(left_out, axis=0), count), posinf=0, neginf=0)
    return np.where(count > 1, ratio((count - 1) * (departure**2).sum(axis=0), count), np.nan), count - 1


def half_width(left_out: np.ndarray) -> np.ndarray:
    variance, freedom = jackknife(left_out)
    return t_quantile(freedom) * np.sqrt(variance)


def false_discovery_rate(p: np.ndarray) -> np.ndarray:
    """Benjamini and Hochberg's adjustment over all values that are not NaN."""
    flat, q = p.ravel(), np.full(p.size, np.nan)
    order = np.argsort(flat, kind="stable")[: np.isfinite(flat).sum()]
    q[order] = np.minimum.accumulate((flat[order] * len(order) / np.arange(1, len(order) + 1))[::-1])[::-1]
    return q.reshape(p.shape)


def mean_amount(sums: np.ndarray, steps: np.ndarray) -> Estimate:
    """Of amounts that come in rare lumps, from blocks × columns. The jackknife's variance shapes a gamma interval.

    As in Fay and Feuer's, its upper end allows for one more block like the largest.
    """
    total, count = sums.sum(axis=0), steps.sum(axis=0)
    mean, (variance, freedom) = ratio(total, count), jackknife(ratio(total - sums, count - steps))
    lump, tail = ratio((sums - mean * steps).max(axis=0), count), special.ndtr(-t_quantile(freedom))

    def quantile(centre: np.ndarray, spread: np.ndarray, share: np.ndarray) -> np.ndarray:
        return special.gammaincinv(ratio(centre**2, spread), share) * ratio(spread, centre)

    return Estimate(mean, quantile(mean, variance, tail), quantile(mean + lump, variance + lump**2, 1 - tail))
