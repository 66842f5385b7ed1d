"""Runs of consecutive steps. `joined` says of each step whether it directly follows the one before."""

import numpy as np


def runs(values: np.ndarray, joined: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The start and length of each run of equal values. A gap in the record ends a run."""
    starts = np.flatnonzero(np.concatenate([[True], (values[1:] != values[:-1]) | ~joined[1:]])[: len(values)])
    return starts, np.diff(starts, append=len(values))


def find_spells(steps: np.ndarray, joined: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each spell's first position in the ascending event `steps`, and its length."""
    return runs(steps - np.arange(len(steps)), joined[steps])
