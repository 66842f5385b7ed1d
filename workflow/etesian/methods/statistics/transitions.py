"""Which patterns follow each other more often than their numbers of spells explain (Vautard, Mo and Ghil 1990)."""

from typing import NamedTuple

import numpy as np
from scipy import special

from etesian.methods.statistics.contingency import ratio

ENOUGH = 5
"""Expected changes, for the normal approximation; and changes, seen or expected, for any test."""
MOST_PATTERNS = 400


class Preferences(NamedTuple):
    """From × to; NaN on the diagonal."""

    expected: np.ndarray
    p: np.ndarray


def _expected(changes: np.ndarray) -> np.ndarray:
    """If a pattern's successor does not depend on it, except that it is another. By proportional fitting."""
    expected = 1 - np.eye(len(changes))
    for _ in range(200):
        for axis in (0, 1):
            expected *= np.nan_to_num(
                ratio(changes.sum(axis=axis, keepdims=True), expected.sum(axis=axis, keepdims=True))
            )
        if np.allclose(expected.sum(axis=0), changes.sum(axis=0), rtol=1e-7):
            break
    return expected


def _leverage(expected: np.ndarray) -> np.ndarray:
    """The share of each count's variance that fitting the margins takes away."""
    size = len(expected)
    information = np.block([[np.diag(expected.sum(axis=1)), expected], [expected.T, np.diag(expected.sum(axis=0))]])
    inverse = np.linalg.pinv(information, rtol=1e-10, hermitian=True)
    return expected * (inverse.diagonal()[:size, None] + inverse.diagonal()[size:] + 2 * inverse[:size, size:])


def preferences(moves: np.ndarray) -> Preferences:
    """From the counts of steps that follow each other. Staying is left out: it is far likelier than any change."""
    changes, nothing = np.where(np.eye(len(moves), dtype=bool), 0.0, moves), np.full(moves.shape, np.nan)
    if not 2 < len(moves) <= MOST_PATTERNS:
        return Preferences(nothing, nothing)
    expected = _expected(changes)
    free = 1 - _leverage(expected)
    by_normal = 2 * special.ndtr(-ratio(np.abs(changes - expected), np.sqrt(expected * free.clip(0))))
    by_poisson = np.minimum(1, 2 * np.minimum(special.pdtr(changes, expected), special.gammainc(changes, expected)))
    is_testable = (np.maximum(changes, expected) >= ENOUGH) & (free > 1e-3)
    p = np.where(is_testable, np.where(expected >= ENOUGH, by_normal, by_poisson), np.nan)
    return Preferences(np.where(np.eye(len(moves), dtype=bool), np.nan, expected), p)
