"""Where the numbers on contours go."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from matplotlib.path import Path
from scipy.spatial import KDTree


class Place(NamedTuple):
    level: float
    point: np.ndarray
    degrees: float


def _candidates(path: Path, length: float) -> np.ndarray:
    """Rows of x, y and angle, where a label of this length lies along the line and leaves some of it to see."""
    found = [np.empty((0, 3))]
    for line in map(np.asarray, path.to_polygons(closed_only=False)):
        along = np.append(0, np.linalg.norm(np.diff(line, axis=0), axis=1).cumsum())
        middles = np.arange(length, along[-1] - length, length / 3)
        before, middle, after = (
            np.column_stack([np.interp(middles + shift, along, axis) for axis in line.T])
            for shift in (-length / 2, 0, length / 2)
        )
        across, up = (after - before).T
        upright = (np.degrees(np.arctan2(up, across)) + 90) % 180 - 90
        found.append(np.column_stack([middle, upright])[np.hypot(across, up) > 0.9 * length])
    return np.vstack(found)


class Room:
    """What is free on one panel. All is in inches from its lower left corner."""

    def __init__(self, size: tuple[float, float], stations: np.ndarray) -> None:
        self.size, self.taken = np.array(size), [np.full(2, np.inf)]
        self.stations = KDTree(stations[np.isfinite(stations).all(axis=1)])

    def places(self, lines: dict[float, Path], length: float) -> Iterator[Place]:
        """Each level once, those with the most room first, for as long as there is any."""
        left = {level: self._clear(_candidates(path, length), length) for level, path in lines.items()}
        while rooms := {level: self._room(rows[:, :2]) for level, rows in left.items() if len(rows)}:
            level = max(rooms, key=lambda level: rooms[level].max())
            if rooms[level].max() < 1.3 * length:
                return
            best = left.pop(level)[rooms[level].argmax()]
            self.taken.append(best[:2])
            yield Place(level, best[:2], best[2])

    def _clear(self, rows: np.ndarray, length: float) -> np.ndarray:
        return rows[self.stations.query(rows[:, :2])[0] > 0.6 * length]

    def _room(self, points: np.ndarray) -> np.ndarray:
        to_edge = np.minimum(points, self.size - points).min(axis=1)
        return np.minimum(2.4 * to_edge, np.linalg.norm(points[:, None] - self.taken, axis=2).min(axis=1))
