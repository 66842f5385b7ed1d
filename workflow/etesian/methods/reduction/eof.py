"""Leading EOFs of a time × site matrix that is read in blocks of sites, and need not fit in memory."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from operator import call

import numpy as np

from etesian.methods import UnfitInput
from etesian.methods.numerics.parallel import one_blas_thread, ordered_map, slices

Loader = Callable[[], np.ndarray]
Mapper = Callable[[Callable, Sequence], Iterator]
TOLERANCE = 1e-5
"""Iteration ends when each kept variance is estimated to be this close, relatively, to its limit."""
_DIRECT_WORK = 3e9
_DIRECT_VALUES = 2**27
_CACHED_VALUES = 2**21


@dataclass(frozen=True)
class Modes:
    components: np.ndarray
    """Modes × sites, orthonormal, each with its largest loading positive."""
    scores: np.ndarray
    variance: np.ndarray
    total: float

    @property
    def explained(self) -> np.ndarray:
        return self.variance / self.total


@dataclass(frozen=True)
class Blocks:
    """Column blocks of a matrix. They need not be centred."""

    loaders: Sequence[Loader]
    shape: tuple[int, int]
    squares: float
    """The sum of squared departures from the column means."""
    map: Mapper = ordered_map
    """Applies a function to each loader, in order."""

    def whole(self, dtype: type | None = None) -> np.ndarray:
        return np.concatenate(list(self.map(call, self.loaders)), axis=1, dtype=dtype)


def column_moments(block: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and its sum of squared departures."""
    # Departures from the first row keep float32 exact enough, in pieces that stay in the cache.
    total, squares = np.zeros((2, block.shape[1]))
    for rows in slices(len(block), min(128, 2**17 // max(1, block.shape[1]))):
        shifted = block[rows] - block[0]
        total += np.ones(len(shifted), shifted.dtype) @ shifted
        squares += np.einsum("ij,ij->j", shifted, shifted)
    return block[0] + total / len(block), np.maximum(squares - total**2 / len(block), 0)


def blocks_of(loaders: Sequence[Loader], rows: int, mapper: Mapper = ordered_map) -> tuple[Blocks, np.ndarray]:
    """Blocks from raw columns, and the columns' means. Columns with gaps are left out, and have a NaN mean."""
    moments = list(mapper(lambda load: column_moments(load()), loaders))
    mean, squares = (np.concatenate(values) for values in zip(*moments, strict=True))
    whole = np.isfinite(squares)
    # Centring is implicit, unless the mean is so large that float32 products would lose the signal.
    explicit = rows * np.sum(mean[whole] ** 2) > 300**2 * squares[whole].sum()

    def cleaned(load: Loader, block_mean: np.ndarray, block_squares: np.ndarray) -> Loader:
        keep = np.isfinite(block_squares)
        if keep.all() and not explicit:
            return load
        return lambda: (block := load()[:, keep]) - block_mean[keep].astype(block.dtype)

    kept = [cleaned(load, *pair) for load, pair in zip(loaders, moments, strict=True)]
    return Blocks(kept, (rows, int(whole.sum())), float(squares[whole].sum()), mapper), np.where(whole, mean, np.nan)


def column_ranges(values: np.ndarray) -> list[slice]:
    return slices(values.shape[1], max(256, _CACHED_VALUES // len(values)))


def _columns_of(values: np.ndarray, columns: slice) -> np.ndarray:
    return values[:, columns]


def array_loaders(values: np.ndarray) -> list[Loader]:
    return [partial(_columns_of, values, columns) for columns in column_ranges(values)]


def modes_needed(variance: np.ndarray, total: float, modes: int | None, fraction: float | None) -> int:
    """One more than `variance` holds, if it does not reach the fraction."""
    if modes is not None:
        return modes
    assert fraction is not None
    return int(np.searchsorted(np.cumsum(variance), fraction * total * (1 - 1e-7))) + 1


def oriented(components: np.ndarray, scores: np.ndarray, total: float) -> Modes:
    # Of loadings that tie, as in a perfect dipole, the first decides.
    size = np.abs(components)
    largest = (size >= size.max(axis=1, keepdims=True) * (1 - 1e-5)).argmax(axis=1)
    sign = np.where(components[np.arange(len(components)), largest] < 0, -1, 1).astype(components.dtype)
    return Modes(components * sign[:, None], scores * sign, scores.var(axis=0, ddof=1, dtype=np.float64), total)


def leading_modes(
    blocks: Blocks, modes: int | None = None, fraction: float | None = None, max_passes: int | None = None
) -> Modes:
    """A number of modes, or the fewest that explain a fraction of the variance.

    With `max_passes` they are rough, and fewer if the data have no more.
    """
    rows, columns = blocks.shape
    if blocks.squares <= 0:
        raise UnfitInput("the data do not vary in time, or every site has gaps, so they have no EOFs")
    if modes and modes > min(rows, columns):
        raise UnfitInput(f"{modes} modes are more than {rows} samples of {columns} sites can give; ask for fewer")
    with one_blas_thread():
        found = None
        if rows * columns * min(rows, columns) > _DIRECT_WORK or rows * columns > _DIRECT_VALUES:
            found = _krylov(blocks, modes, fraction, max_passes)
        components, scores = found or _direct(blocks, modes, fraction)
        return oriented(components, scores, blocks.squares / (rows - 1))


def _direct(blocks: Blocks, modes: int | None, fraction: float | None) -> tuple[np.ndarray, np.ndarray]:
    """From the Gram matrix of the short side, in float64."""
    matrix = blocks.whole(np.float64)
    matrix -= matrix.mean(axis=0)
    wide = len(matrix) < matrix.shape[1]
    values, vectors = np.linalg.eigh(matrix @ matrix.T if wide else matrix.T @ matrix)
    count = min(modes_needed(values[::-1], values.sum(), modes, fraction), len(values))
    vectors = vectors[:, ::-1][:, :count]
    if wide:
        vectors = np.linalg.qr(matrix.T @ vectors)[0]
    return vectors.T, matrix @ vectors


def _krylov(
    blocks: Blocks, modes: int | None, fraction: float | None, max_passes: int | None
) -> tuple[np.ndarray, np.ndarray] | None:
    """Block Lanczos, one pass over the data for each step. None if so many modes are needed that direct is better."""
    rows, columns = blocks.shape
    rng = np.random.default_rng(0)
    basis = np.full((rows, 1), rows**-0.5)
    probe, width = np.empty((rows, 0)), 16 * -(-((modes or 20) + 10) // 16)
    spatial, temporal = list[np.ndarray](), np.empty((0, rows))  # each pass's loadings stay in their own precision
    overlap, energy = np.empty((2, 0, 0))
    previous, previous_change, passes = np.empty(0), np.inf, 0
    while True:
        if width > min(rows, columns) / 4 and rows * columns <= _DIRECT_VALUES:
            return None
        probe = np.hstack([probe, rng.standard_normal((rows, width - probe.shape[1]))])[:, : rows - basis.shape[1]]
        probe = _orthonormal(probe, basis)
        basis = np.hstack([basis, probe])
        loadings, probe = _pass(blocks, probe)
        spatial, temporal = [*spatial, loadings], np.vstack([temporal, probe.T])
        overlap = _extended(overlap, _products(loadings, spatial))
        energy = _extended(energy, probe.T @ temporal.T)
        values, rotation = _ritz(overlap, energy)
        needed = modes_needed(values, blocks.squares, modes, fraction)
        count, passes = min(needed, len(values)), passes + 1
        change = np.inf
        if count <= len(previous):
            change = np.max(np.abs(values[:count] - previous[:count]) / (values[:count] + 1e-7 * values[0]))
        # Errors shrink about geometrically, so the last two changes tell what is left.
        ratio = min(change / previous_change, 0.9) if np.isfinite(previous_change) else 0.9
        settled = change * ratio / (1 - ratio) < TOLERANCE and (needed == count or len(values) == len(previous))
        if settled or passes == max_passes or basis.shape[1] >= min(rows, columns + width + 1):
            break
        previous, previous_change = values, max(change, 1e-30)
        if modes is None and passes > 1 and needed + 8 > width:
            width = min(2 * width, needed + 16)
    kept = rotation[:, :count]
    components, scores = np.hstack([kept.T @ part for part in _in_double(spatial)]), temporal.T @ kept
    if modes and count < modes and not max_passes:
        raise UnfitInput(f"the data vary in only {count} independent ways; ask for at most that many modes")
    return components, scores


def _orthonormal(block: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Twice through the Gram matrix, which is as exact as QR and several times faster."""
    for _ in range(2):
        block = block - basis @ (basis.T @ block)
        size, axes = np.linalg.eigh(block.T @ block)
        block = block @ (axes / np.sqrt(np.maximum(size, 1e-14 * size[-1] + 1e-300)))
    return block


def _pass(blocks: Blocks, probe: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Probeᵀ X and X Xᵀ probe. The probe is centred, which centres X."""
    single = probe.astype(np.float32)

    def both(block: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        loadings = (single if block.dtype == np.float32 else probe).T @ block
        return loadings, block @ loadings.T

    # Cut as a matrix in memory is, so that the sums round alike wherever the blocks are.
    found = blocks.map(lambda load: [both(part()) for part in array_loaders(load())], blocks.loaders)
    loadings, image = [], np.zeros(probe.shape)
    for part_loadings, part_image in chain.from_iterable(found):
        loadings.append(part_loadings)
        image += part_image
    return np.hstack(loadings), image - image.mean(axis=0)


def _in_double(blocks: list[np.ndarray]) -> Iterator[np.ndarray]:
    """Stacked, a few columns at a time."""
    for columns in slices(blocks[0].shape[1], 2**13):
        yield np.vstack([block[:, columns] for block in blocks], dtype=np.float64)


def _products(last: np.ndarray, blocks: list[np.ndarray]) -> np.ndarray:
    """Of the last block's rows with those of all."""
    return np.sum([part[-len(last) :] @ part.T for part in _in_double(blocks)], axis=0)


def _extended(gram: np.ndarray, new_rows: np.ndarray) -> np.ndarray:
    return np.block([[gram, new_rows[:, : len(gram)].T], [new_rows]])


def _ritz(overlap: np.ndarray, energy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The best modes within the loadings found so far: their sums of squares, and how to combine them."""
    size, axes = np.linalg.eigh(overlap)
    solid = size > 1e-11 * size[-1]
    whitening = axes[:, solid] / np.sqrt(size[solid])
    values, rotation = np.linalg.eigh(whitening.T @ energy @ whitening)
    return values[::-1], whitening @ rotation[:, ::-1]


def modes_by_eofs(blocks: Blocks, modes: int | None, fraction: float | None) -> Modes:
    """The same through the eofs package, as the extreme-winds paper does."""
    from eofs.standard import Eof

    with one_blas_thread():
        solver = Eof(blocks.whole(np.float64))
    total = float(solver.totalAnomalyVariance())
    count = modes_needed(solver.eigenvalues(), total, modes, fraction)
    if modes and modes > solver.neofs:
        raise UnfitInput(f"{modes} modes are more than the {solver.neofs} that the data give; ask for fewer")
    return oriented(solver.eofs(neofs=count), solver.pcs(npcs=count), total)
