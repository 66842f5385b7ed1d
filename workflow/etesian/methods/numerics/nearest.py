"""The nearest centre of each sample, without holding all distances."""

from collections.abc import Callable
from pathlib import Path
from typing import Any
from zlib import crc32

import numpy as np

from etesian.methods.numerics.compiling import compiled
from etesian.methods.numerics.parallel import ordered_map, slices

# Sums may be reordered for SIMD; NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
}
_VERSION = crc32(Path(__file__).read_bytes())


def inlined_kernel(function: Callable) -> Any:
    return compiled(function, forceinline=True, **_OPTIONS)


def kernel(function: Callable) -> Any:
    # numba names its cache after the function, and would not notice a change to what it takes from this file.
    function.__qualname__ += f"_{_VERSION:08x}"
    return compiled(function, **_OPTIONS)


@inlined_kernel
def squared_distance(a: np.ndarray, i: int, b: np.ndarray, j: int) -> float:
    total = a.dtype.type(0)
    for feature in range(a.shape[1]):
        gap = a[i, feature] - b[j, feature]
        total += gap * gap
    return total


@inlined_kernel
def two_nearest(samples: np.ndarray, i: int, centres: np.ndarray) -> tuple[int, int, float, float]:
    best, second, least, next_least = 0, 0, np.inf, np.inf
    for j in range(len(centres)):
        distance = squared_distance(samples, i, centres, j)
        if distance < least:
            second, next_least, best, least = best, least, j, distance
        elif distance < next_least:
            second, next_least = j, distance
    return best, second, least, next_least


@kernel
def _assign(samples: np.ndarray, centres: np.ndarray, ranks: np.ndarray, distance: np.ndarray) -> None:
    for i in range(len(samples)):
        ranks[i, 0], ranks[i, 1], least, _ = two_nearest(samples, i, centres)
        distance[i] = np.sqrt(least)


def in_registers(rows: np.ndarray) -> np.ndarray:
    """As float32, with zeros that fill the last SIMD register and so spare a kernel its scalar remainder."""
    padded = np.zeros((len(rows), rows.shape[1] + -rows.shape[1] % 8), np.float32)
    padded[:, : rows.shape[1]] = rows
    return padded


def masked_distances(samples: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Squared distances over each sample's observed features, scaled up to all features."""
    seen = ~np.isnan(samples)
    filled = np.where(seen, samples, 0)
    squares = (
        np.einsum("ij,ij->i", filled, filled)[:, None]
        - 2 * filled @ centres.T
        + seen.astype(filled.dtype) @ centres.T**2
    )
    return np.maximum(squares, 0) * (samples.shape[1] / np.maximum(seen.sum(axis=1, keepdims=True), 1))


def nearest_two(samples: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Samples × 2 indices of the nearest and second nearest centres, and the distance to the nearest."""
    ranks, distance = np.empty((len(samples), 2), np.int64), np.empty(len(samples))
    origin = centres.mean(axis=0)
    centred = np.ascontiguousarray(centres - origin, np.float32)
    padded = in_registers(centred)

    def assign(rows: slice) -> None:
        block = np.ascontiguousarray(samples[rows] - origin, np.float32)
        if not np.isnan(block).any():
            _assign(in_registers(block), padded, ranks[rows], distance[rows])
            return
        for part in slices(len(block), 2**20 // len(centres)):
            squares = masked_distances(block[part], centred)
            for place in (0, 1):
                ranks[rows][part, place] = squares.argmin(axis=1)
                if not place:
                    distance[rows][part] = np.sqrt(squares.min(axis=1))
                np.put_along_axis(squares, ranks[rows][part, :1], np.inf, axis=1)

    list(ordered_map(assign, slices(len(samples), 2**20 // samples.shape[1])))
    return ranks, distance


def nearest(samples: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    ranks, distance = nearest_two(samples, centres)
    return ranks[:, 0], distance


@kernel
def _add_rows(values: np.ndarray, groups: np.ndarray, sums: np.ndarray) -> None:
    for i in range(len(values)):
        if groups[i] >= 0:
            row, total = values[i], sums[groups[i]]
            for column in range(len(row)):
                total[column] += row[column]


def distances_to(samples: np.ndarray, centres: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """From each sample to its own centre."""
    centres = centres.astype(np.result_type(samples.dtype, np.float32))
    gaps = (samples[rows] - centres[labels[rows]] for rows in slices(len(samples), 2**17 // samples.shape[1]))
    squares = np.concatenate([np.einsum("ij,ij->i", gap, gap) for gap in gaps])
    for row in np.flatnonzero(np.isnan(squares) & ~np.isnan(centres[labels, 0])):
        squares[row] = np.nanmean((samples[row] - centres[labels[row]]) ** 2) * samples.shape[1]
    return np.sqrt(squares, dtype=float)


def group_sums(values: np.ndarray, groups: np.ndarray, count: int, dtype: type = np.float64) -> np.ndarray:
    """The sum of the rows in each group; group -1 is left out."""
    sums: np.ndarray = np.zeros((count, values.shape[1]), dtype)
    _add_rows(np.ascontiguousarray(values), np.ascontiguousarray(groups, np.int64), sums)
    return sums


def wake_numba() -> None:
    """numba loads the rest of itself on the first call of any kernel."""
    group_sums(np.zeros((1, 1)), np.zeros(1, int), 1)


def group_means(values: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
    sizes = np.bincount(groups[groups >= 0], minlength=count)
    return group_sums(values, groups, count) / np.where(sizes, sizes, np.nan)[:, None]


def explained_variation(samples: np.ndarray, labels: np.ndarray) -> float:
    """The share of the samples' variance that lies between classes."""
    sizes, total = np.bincount(labels), samples.var(axis=0, dtype=np.float64).sum() * len(samples)
    between = ((group_means(samples, labels, len(sizes)) - samples.mean(axis=0, dtype=np.float64)) ** 2).sum(axis=1)
    return float(np.nansum(sizes * between) / total) if total else float("nan")
