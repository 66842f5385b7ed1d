"""Sammon maps: a plane on which distances, above all the short ones, stay as they are."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from etesian.methods import UnfitInput
from etesian.methods.classify.models import squared_distances
from etesian.methods.numerics.nearest import inlined_kernel, kernel
from etesian.methods.numerics.parallel import one_blas_thread, ordered_map, slices
from etesian.methods.reduction.eof import array_loaders, blocks_of, leading_modes

MAX_SAMPLES, LANDMARKS = 10_000, 5_000
"""All distances of 10,000 samples take 400 MB. Of more samples, landmarks are mapped and the rest placed."""
TOLERANCE = 1e-4
_ROWS = 128


def _distances(samples: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.sqrt(squared_distances(samples, others), dtype=np.float32)


@inlined_kernel
def _pull(x: float, y: float, wanted: np.ndarray, plane: np.ndarray, counts: np.ndarray) -> tuple[Any, Any, Any, Any]:
    """One point's stress, half its gradient, and its summed weights. Pairs at distance zero do not count."""
    xs, ys, zero = plane[0], plane[1], np.float32(0)
    stress, along_x, along_y, weights = zero, zero, zero, zero
    for j in range(len(wanted)):
        dx, dy = x - xs[j], y - ys[j]
        distance = np.sqrt(dx * dx + dy * dy) + np.float32(1e-12)
        shared = (counts[j] if wanted[j] > 0 else zero) / (wanted[j] * distance + np.float32(1e-30))
        error = distance - wanted[j]
        weights += shared * distance
        stress += shared * distance * error * error
        along_x += shared * error * dx
        along_y += shared * error * dy
    return stress, along_x, along_y, weights


@kernel
def _pulls(points: np.ndarray, wanted: np.ndarray, plane: np.ndarray, counts: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(points)):
        out[i, 0], out[i, 1], out[i, 2], out[i, 3] = _pull(points[i, 0], points[i, 1], wanted[i], plane, counts)


@kernel
def _settle(wanted: np.ndarray, plane: np.ndarray, counts: np.ndarray, out: np.ndarray) -> None:
    """Each point starts on its nearest landmark, and moves by majorisation, which never raises its stress."""
    for i in range(len(wanted)):
        start = np.argmin(wanted[i])
        x, y = plane[0, start], plane[1, start]
        for _ in range(100 if wanted[i, start] > 1e-4 else 0):
            _, along_x, along_y, weights = _pull(x, y, wanted[i], plane, counts)
            x, y = x - along_x / weights, y - along_y / weights
            if abs(along_x) + abs(along_y) < 1e-4 * weights:
                break
        out[i, 0], out[i, 1] = x, y


@dataclass(frozen=True)
class SammonMap:
    """Landmarks and their places. Inside, lengths are in units of the landmarks' spread."""

    landmarks: np.ndarray
    places: np.ndarray
    counts: np.ndarray
    """How many samples each landmark stands for."""

    def place(self, samples: np.ndarray) -> np.ndarray:
        """Where new samples go on the fixed map."""
        centre, unit = _frame(self.landmarks)
        landmarks, out = (self.landmarks - centre) / unit, np.empty((len(samples), 2))
        plane, counts = np.ascontiguousarray(self.places.T / unit, np.float32), self.counts.astype(np.float32)

        def settle(rows: slice) -> None:
            _settle(_distances((samples[rows] - centre) / unit, landmarks), plane, counts, out[rows])

        list(ordered_map(settle, slices(len(samples), _ROWS)))
        return out * unit


@dataclass(frozen=True)
class Mapping:
    map: SammonMap
    embedding: np.ndarray
    stress: float
    landmark_stress: float
    """Among the landmarks alone; the same as `stress` if every sample is one."""


def _frame(samples: np.ndarray) -> tuple[np.ndarray, float]:
    return samples.mean(axis=0, dtype=float), float(np.sqrt(samples.var(axis=0, dtype=float).sum()))


def _relax(points: np.ndarray, counts: np.ndarray, start: np.ndarray) -> tuple[np.ndarray, float]:
    from scipy.optimize import minimize

    size, pieces = len(points), slices(len(points), _ROWS)
    wanted, pulls, single = np.empty((size, size), np.float32), np.empty((size, 4)), counts.astype(np.float32)

    def fill(rows: slice) -> float:
        wanted[rows] = _distances(points[rows], points)
        np.fill_diagonal(wanted[rows, rows], 0)
        return float(counts[rows] @ (wanted[rows] @ single))

    total = sum(ordered_map(fill, pieces))

    def evaluate(places: np.ndarray) -> np.ndarray:
        rounded = places.astype(np.float32)
        plane = np.ascontiguousarray(rounded.T)
        list(
            ordered_map(lambda rows: _pulls(rounded[rows], wanted[rows], plane, single, pulls[rows]), slices(size, 512))
        )
        return pulls * (counts / total)[:, None]

    # Scaled by each point's stiffness, so that L-BFGS starts with nearly the right steps.
    stiffness = np.sqrt(4 * evaluate(start)[:, 3:])

    def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
        found = evaluate(flat.reshape(-1, 2) / stiffness)
        return found[:, 0].sum(), (4 * found[:, 1:3] / stiffness).ravel()

    history: list[float] = []

    def stop_when_flat(intermediate_result: Any) -> None:
        history.append(intermediate_result.fun)
        if len(history) > 3 and history[-4] - history[-1] <= 3 * TOLERANCE * history[-1]:
            raise StopIteration

    options = {"maxiter": 500, "ftol": 0, "gtol": 0}
    found = minimize(
        objective, (start * stiffness).ravel(), jac=True, method="L-BFGS-B", callback=stop_when_flat, options=options
    )
    return found.x.reshape(-1, 2) / stiffness, float(found.fun)


def sampled_stress(samples: np.ndarray, embedding: np.ndarray, rows: int = 2000) -> float:
    """From the pairs that a random choice of samples forms with all the others."""
    centre, unit = _frame(samples)
    points, places = (samples - centre) / unit, (embedding / unit).astype(np.float32)
    chosen, plane = np.random.default_rng(1).permutation(len(samples))[:rows], np.ascontiguousarray(places.T)

    def sums(part: slice) -> np.ndarray:
        wanted, out = _distances(points[chosen[part]], points), np.empty((part.stop - part.start, 4))
        _pulls(places[chosen[part]], wanted, plane, np.ones(len(points), np.float32), out)
        return np.array([out[:, 0].sum(), wanted.sum(dtype=float)])

    stress, total = np.sum(list(ordered_map(sums, slices(len(chosen), 2**21 // len(samples)))), axis=0)
    return float(stress / total)


def fit_sammon(samples: np.ndarray, max_samples: int = MAX_SAMPLES) -> Mapping:
    """Starts from classical scaling. The map is centred, with its longer axis along x."""
    as_bytes = np.ascontiguousarray(samples + 0.0).view(f"V{samples.shape[1] * samples.itemsize}").ravel()
    _, distinct, which, counts = np.unique(as_bytes, return_index=True, return_inverse=True, return_counts=True)
    if len(distinct) < 2:
        raise UnfitInput(f"a map needs two different samples, but all {len(samples)} sample(s) are the same")
    thinned = len(distinct) > max_samples
    chosen = (
        np.random.default_rng(0).permutation(len(distinct))[: min(LANDMARKS, max_samples)] if thinned else slice(None)
    )
    landmarks, counts = samples[distinct[chosen]].astype(float), counts[chosen].astype(float)
    centre, unit = _frame(landmarks)
    points = (landmarks - centre) / unit
    with one_blas_thread():
        start = leading_modes(blocks_of(array_loaders(points), len(points))[0], min(2, *points.shape)).scores
        start = np.pad(start, ((0, 0), (0, 2 - start.shape[1])))
        places, stress = _relax(points, counts, start)
        places -= np.average(places, axis=0, weights=counts)
        places = places @ np.linalg.eigh(places.T * counts @ places)[1][:, ::-1]
        places *= np.where((places * start).sum(axis=0) < 0, -unit, unit)
    found = SammonMap(landmarks, places, counts)
    if not thinned:
        return Mapping(found, places[which], stress, stress)
    embedding = found.place(samples)
    return Mapping(found, embedding, sampled_stress(samples, embedding), stress)


def shepard_pairs(samples: np.ndarray, embedding: np.ndarray, count: int = 5000) -> dict[str, np.ndarray]:
    """Random pairs' distances before and after mapping."""
    one, other = np.random.default_rng(0).integers(len(samples), size=(2, count))
    return {
        key: np.linalg.norm(points[one] - points[other], axis=1)
        for key, points in (("distance", samples), ("mapped", embedding))
    }
