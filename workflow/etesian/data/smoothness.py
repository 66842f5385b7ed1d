"""Tells weather maps from noise."""

import numpy as np

from etesian.data.sites import Sites
from etesian.methods.statistics.contingency import ratio

MOST_ROWS, FEWEST_DIFFERENCES = 12, 30


def smoothness(maps: np.ndarray, sites: Sites) -> np.ndarray:
    """The squared differences over two cells of a row, as a multiple of those over one.

    White noise has 1, and an even slope 4. The sites run along the last axis. NaN without a grid that can tell.
    """
    if sites.grid_lat is None or sites.grid_lat.size - 2 * len(sites.grid_lat) < FEWEST_DIFFERENCES:
        return np.full(maps.shape[:-1], np.nan)
    rows = sites.on_grid(maps)[..., :: -(-len(sites.grid_lat) // MOST_ROWS), :]
    steps = np.diff(rows.astype(float), axis=-1)
    left, right = steps[..., :-1], steps[..., 1:]
    return ratio(np.nansum((left + right) ** 2, axis=(-2, -1)), np.nansum(left**2 + right**2, axis=(-2, -1)) / 2)
