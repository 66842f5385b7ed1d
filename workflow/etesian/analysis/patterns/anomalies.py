"""Each pattern's mean departure from the month's mean, of a field that can only be read step by step."""

import numpy as np

from etesian.analysis.patterns.classification import Classification
from etesian.data.field import Source
from etesian.data.meeting import meeting
from etesian.methods.numerics.nearest import group_sums
from etesian.methods.statistics.contingency import ratio


def class_anomalies(found: Classification, field: Source) -> np.ndarray:
    """Members × patterns × sites."""
    classified, steps = meeting(found.times, field.times)
    labels, month = np.atleast_2d(found.labels)[:, classified], found.times.month[classified] - 1
    sums, counts = np.zeros((2, len(labels), found.count * 12, len(field.sites)))
    for rows in field.batches(len(steps)):
        distinct, place = np.unique(steps[rows], return_inverse=True)
        values = field.read(distinct)[place].reshape(len(place), len(labels), -1)
        for member, own in enumerate(labels[:, rows] * 12 + month[rows]):
            sums[member] += group_sums(np.nan_to_num(values[:, member]), own, found.count * 12)
            counts[member] += group_sums(~np.isnan(values[:, member]), own, found.count * 12)
    sums, counts = (part.reshape(len(labels), found.count, 12, -1) for part in (sums, counts))
    usual = np.nan_to_num(ratio(sums.sum(axis=1, keepdims=True), counts.sum(axis=1, keepdims=True)))
    return ratio((sums - counts * usual).sum(axis=2), counts.sum(axis=2))


def map_correlation(one: np.ndarray, other: np.ndarray, area: np.ndarray) -> np.ndarray:
    """Of anomalies along the last axis, by area, over the sites that both have. Their area means stay in them."""
    weight = np.where(np.isnan(one + other), 0, area)
    one, other = np.nan_to_num(one), np.nan_to_num(other)
    sizes = (weight * one**2).sum(axis=-1) * (weight * other**2).sum(axis=-1)
    return ratio((weight * one * other).sum(axis=-1), np.sqrt(sizes))
