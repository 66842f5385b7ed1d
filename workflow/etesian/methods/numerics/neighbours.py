"""Each step's nearest other steps from its time of year, exactly.

Wide samples are first compared on a few leading modes. That bounds their distance from below, so only the few pairs
that could be among the nearest are measured in full.
"""

from typing import NamedTuple

import numpy as np

from etesian.methods.numerics.nearest import kernel
from etesian.methods.numerics.parallel import ordered_map, slices

MODES, SAMPLED_STEPS, QUERIES = 160, 800, 192
ROUNDING = 1e-4
"""Of a float32 product, relative to the samples' squared lengths."""
MOST_MEASURED = 0.04
"""If the bound leaves a larger share of the pairs, one matrix product of them all is quicker."""
_PANEL = 512


class Eligible(NamedTuple):
    """Which steps may stand in for each other."""

    day: np.ndarray
    """Of the year, from 0 to under `year`."""
    moment: np.ndarray
    """In days."""
    season: float
    """The most by which the days of the year differ."""
    apart: float
    """The least by which the moments do."""
    year: int = 366

    def pairs(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        allowed = np.empty((len(rows), len(columns)), bool)
        own, theirs = (np.array([self.day[steps], self.moment[steps]], float) for steps in (rows, columns))
        _mark_pairs(own, theirs, float(self.season), float(self.apart), float(self.year), allowed)
        return allowed


class Neighbours(NamedTuple):
    """Steps × ranks. Where too few are eligible, the rest are -1 and infinite."""

    step: np.ndarray
    distance: np.ndarray


@kernel
def _mark_pairs(own: np.ndarray, theirs: np.ndarray, season: float, apart: float, year: float, out: np.ndarray) -> None:
    days, moments = theirs[0], theirs[1]
    for row in range(own.shape[1]):
        day, moment, marks = own[0, row], own[1, row], out[row]
        for column in range(len(days)):
            gap = abs(days[column] - day)
            marks[column] = ((gap <= season) | (year - gap <= season)) & (abs(moments[column] - moment) >= apart)


@kernel
def _measure(samples: np.ndarray, first: np.ndarray, second: np.ndarray, squares: np.ndarray) -> None:
    """Panel by panel, so that a step which is in many pairs stays in the cache."""
    for start in range(0, samples.shape[1], _PANEL):
        for pair in range(len(first)):
            one, other = samples[first[pair], start : start + _PANEL], samples[second[pair], start : start + _PANEL]
            total = np.float32(0)
            for feature in range(len(one)):
                gap = one[feature] - other[feature]
                total += gap * gap
            squares[pair] += total


def _measured(samples: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    _measure(samples, first, second, squares := np.zeros(len(first)))
    return squares


def _bounding(samples: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The leading modes, and last the length of the rest. Any orthonormal modes give a true bound."""
    if samples.shape[1] <= 2 * MODES:
        return np.pad(samples, ((0, 0), (0, 1)))
    some = samples[np.random.default_rng(0).permutation(len(samples))[:SAMPLED_STEPS]]
    _, weights = np.linalg.eigh((some @ some.T).astype(float))
    modes = np.linalg.qr(some.T @ weights[:, -MODES:].astype(np.float32))[0]
    scores = np.vstack(list(ordered_map(lambda rows: samples[rows] @ modes, slices(len(samples), 2048))))
    return np.column_stack([scores, np.sqrt((lengths - np.vecdot(scores, scores)).clip(0))])


def _squares(one: np.ndarray, other: np.ndarray, own: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """A little less than the squared distances, whatever the rounding."""
    squares = (-2 * one) @ other.T
    squares += np.float32(1 - ROUNDING) * own[:, None]
    squares += np.float32(1 - ROUNDING) * theirs
    return squares


def nearest_steps(samples: np.ndarray, count: int, eligible: Eligible) -> Neighbours:
    """The samples are centred, and have no gaps."""
    samples = np.ascontiguousarray(samples, np.float32)
    lengths = np.concatenate(
        list(ordered_map(lambda rows: np.vecdot(samples[rows], samples[rows]), slices(len(samples), 2048)))
    )
    bounding, order = _bounding(samples, lengths), np.argsort(eligible.day, kind="stable")
    found = Neighbours(np.full((len(samples), count), -1), np.full((len(samples), count), np.inf))

    def undecided(rows: np.ndarray, columns: np.ndarray, lower: np.ndarray, allowed: np.ndarray) -> tuple:
        """The pairs that are measured, with their squares; and those that could still be nearer."""
        lower[~allowed] = np.inf
        likeliest = np.argpartition(lower, min(count, len(columns)) - 1, axis=1)[:, :count]
        row, column = np.arange(len(rows)).repeat(likeliest.shape[1]), likeliest.ravel()
        squares = np.where(allowed[row, column], _measured(samples, rows[row], columns[column]), np.inf)
        could_be = (lower <= squares.reshape(len(rows), -1).max(axis=1, keepdims=True).astype(np.float32)) & allowed
        could_be[row, column] = False
        return (row, column, squares), np.nonzero(could_be)

    def block(part: slice) -> None:
        rows = order[part]
        middle, reach = eligible.day[rows[[0, -1]]].mean(), eligible.season + np.ptp(eligible.day[rows]) / 2
        columns = np.flatnonzero(
            np.abs((eligible.day - middle + eligible.year / 2) % eligible.year - eligible.year / 2) <= reach
        )
        allowed = eligible.pairs(rows, columns)
        measured, more = undecided(
            rows, columns, _squares(bounding[rows], bounding[columns], lengths[rows], lengths[columns]), allowed
        )
        if len(more[0]) > MOST_MEASURED * allowed.size and bounding.shape[1] <= samples.shape[1]:
            pieces = (columns[piece] for piece in slices(len(columns), 1024))
            lower = np.hstack([_squares(samples[rows], samples[own], lengths[rows], lengths[own]) for own in pieces])
            measured, more = undecided(rows, columns, lower, allowed)
        further = (*more, _measured(samples, rows[more[0]], columns[more[1]]))
        row, column, squares = map(np.concatenate, zip(measured, further, strict=True))
        ranked = np.lexsort((column, squares, row))
        rank = np.arange(len(ranked)) - np.searchsorted(row[ranked], row[ranked])
        kept = (rank < count) & np.isfinite(squares[ranked])
        place, best = (rows[row[ranked[kept]]], rank[kept]), ranked[kept]
        found.step[place], found.distance[place] = columns[column[best]], np.sqrt(squares[best])

    list(ordered_map(block, slices(len(samples), QUERIES)))
    return found
