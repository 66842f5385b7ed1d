"""Bitonic sorting networks. They sort every column of an int32 array at once, in SIMD, with the largest first.

The number of rows is a power of two. Floats are exchanged several times slower, so they are sorted by `swap_keys`.
"""

import numpy as np

from etesian.methods.numerics.compiling import compiled, inlined


@compiled
def swap_keys(bits: np.ndarray, out: np.ndarray) -> None:
    """From the bits of float32 values to integers in the same order, or back. Both arrays are flat."""
    for place in range(len(out)):
        out[place] = bits[place] ^ ((bits[place] >> 31) & 0x7FFFFFFF)


@inlined
def _exchange(flat: np.ndarray, upper: int, lower: int, length: int) -> None:
    one, other = np.uint64(upper), np.uint64(lower)
    for place in range(np.uint64(length)):
        a, b = flat[one + place], flat[other + place]
        flat[one + place], flat[other + place] = max(a, b), min(a, b)


@inlined
def _clean(flat: np.ndarray, size: int, width: int) -> None:
    """Sorts each stretch of `size` rows that first falls and then rises, or the reverse."""
    half = size // 2 * width
    while half >= width:
        for start in range(0, len(flat), 2 * half):
            _exchange(flat, start, start + half, half)
        half //= 2


@compiled
def sort_columns(rows: np.ndarray) -> None:
    flat, width, size = rows.reshape(-1), rows.shape[1], 2
    while size <= len(rows):
        for start in range(0, len(rows), size):
            for row in range(size // 2):
                _exchange(flat, (start + row) * width, (start + size - 1 - row) * width, width)
        _clean(flat, size // 2, width)
        size *= 2


@compiled
def merge_largest(one: np.ndarray, other: np.ndarray, out: np.ndarray) -> None:
    """`out` gets the larger half of two sorted arrays, sorted."""
    for row in range(len(out)):
        for column in range(out.shape[1]):
            out[row, column] = max(one[row, column], other[len(out) - 1 - row, column])
    _clean(out.reshape(-1), len(out), out.shape[1])
