"""Runs of consecutive steps. `joined` says of each step whether it directly follows the one before."""

import numpy as np


def runs(values: np.ndarray, joined: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The start and length of each run of equal values. A gap in the record ends a run."""
    starts = np.flatnonzero(np.concatenate([[True], (values[1:] != values[:-1]) | ~joined[1:]])[: len(values)])
    return starts, np.diff(starts, append=len(values))


def find_spells(steps: np.ndarray, joined: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each spell's first position in the ascending event `steps`, and its length."""
    return runs(steps - np.arange(len(steps)), joined[steps])


def lasting_events(event: np.ndarray, observed: np.ndarray, joined: np.ndarray, least: int, gap: int) -> np.ndarray:
    """Steps × sites. Breaks of up to `gap` observed steps are closed, and then spells under `least` steps dropped."""
    follows = np.tile(np.concatenate([[False], joined[1:]]), event.shape[1])
    state = np.where(observed, event, 2).T.ravel().astype(np.int8)
    if gap:
        starts, lengths = runs(state, follows)
        kind, linked = state[starts], follows[starts]
        between = (kind == 0) & (lengths <= gap)
        between[1:] &= (kind[:-1] == 1) & linked[1:]
        between[:-1] &= (kind[1:] == 1) & linked[1:]
        between[[0, -1]] = False
        state = np.repeat(np.where(between, 1, kind), lengths)
    starts, lengths = runs(state, follows)
    return np.repeat((state[starts] == 1) & (lengths >= least), lengths).reshape(event.shape[::-1]).T
