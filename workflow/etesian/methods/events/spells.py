"""Runs of consecutive steps. `joined` says of each step whether it directly follows the one before."""

import numpy as np


def runs(values: np.ndarray, joined: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The start and length of each run of equal values. A gap in the record ends a run."""
    starts = np.flatnonzero(np.concatenate([[True], (values[1:] != values[:-1]) | ~joined[1:]])[: len(values)])
    return starts, np.diff(starts, append=len(values))


def find_spells(steps: np.ndarray, joined: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each spell's first position in the ascending event `steps`, and its length."""
    return runs(steps - np.arange(len(steps)), joined[steps])


def lasting_events(
    event: np.ndarray, observed: np.ndarray, joined: np.ndarray, lengths: np.ndarray, least: float, gap: float
) -> np.ndarray:
    """Steps × sites. Observed breaks up to `gap` long are closed, and then spells shorter than `least` dropped.

    `lengths` are those of the steps, in the same units.
    """
    follows = np.tile(np.concatenate([[False], joined[1:]]), event.shape[1])
    state = np.where(observed, event, 2).T.ravel().astype(np.int8)
    elapsed = np.concatenate([[0], np.cumsum(lengths)])

    def durations(starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        return elapsed[starts % len(event) + sizes] - elapsed[starts % len(event)]

    if gap:
        starts, sizes = runs(state, follows)
        kind, linked = state[starts], follows[starts]
        between = (kind == 0) & (durations(starts, sizes) <= gap)
        between[1:] &= (kind[:-1] == 1) & linked[1:]
        between[:-1] &= (kind[1:] == 1) & linked[1:]
        between[[0, -1]] = False
        state = np.repeat(np.where(between, 1, kind), sizes)
    starts, sizes = runs(state, follows)
    return np.repeat((state[starts] == 1) & (durations(starts, sizes) >= least), sizes).reshape(event.shape[::-1]).T
