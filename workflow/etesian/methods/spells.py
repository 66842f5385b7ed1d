"""Runs of consecutive event steps."""

import numpy as np


def find_spells(steps: np.ndarray, seconds: np.ndarray, step: int) -> tuple[np.ndarray, np.ndarray]:
    """Each run's first and last position in the ascending `steps`. A gap in the record ends a run."""
    apart = (np.diff(steps) > 1) | (np.diff(seconds[steps]) > 1.5 * step)
    starts = np.flatnonzero(np.concatenate([[True], apart])[: len(steps)])
    return starts, np.append(starts[1:], len(steps))[: len(starts)] - 1
