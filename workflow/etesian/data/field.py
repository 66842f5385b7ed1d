"""The canonical field: float32 over time × site, wherever its values come from."""

import hashlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, tzinfo
from itertools import pairwise
from typing import Any

import numpy as np

from etesian.data.sites import Sites
from etesian.data.times import Times
from etesian.planning.identity import digest

CHUNK_VALUES = 4 * 2**20
FEWEST_REMEMBERED = 2**24
"""Of a stored field with fewer values, reading again is as quick as keeping what was worked out."""
EXTREMES = ("max", "min")
UNEVEN_TIMES = (
    "the table's times are so uneven that it may list only what happened, such as losses. If a step that it does not "
    "list is zero, give its field absent: 0; if such a step is unknown, absent: missing"
)


@dataclass(frozen=True)
class Meta:
    units: str = ""
    kind: str | None = None
    """What a value is of its step: instant, mean, total, max or min. None where the source does not say."""
    total_over: int | None = None
    """For a mean or an extreme of totals, and for totals that overlap: the seconds over which each was taken."""
    circular: bool = False
    quantity: str | None = None
    """Where it matters and is known: precipitation, speed, component, or heading for a direction that points ahead."""
    height: float | None = None
    """Above the ground, in m."""
    level: float | None = None
    """In hPa."""
    filter: str | None = None
    """The `total`, `lowpass` and `rolling` that it has passed, in words."""
    is_difference: bool = False
    """Such a temperature converts without the offset of its scale."""
    is_list: bool = False
    """The times are so uneven that the steps between them may be zeros, or may be gaps."""
    is_zero_filled: bool = False
    """Its table lists only what happened, as one of losses does."""
    components: str | None = None
    """Which axes a wind component follows, where the source says."""
    members: list[str] = field(default_factory=list)
    """An ensemble's members. Their sites lie side by side in each row."""
    synthetic: bool = False


class Source:
    """Anything that yields rows of a canonical field."""

    sites: Sites
    times: Times
    meta: Meta
    ends_at_stamps = False
    """For a reader whose file tells that each value ends at its stamp, but not where it begins."""
    zone: tzinfo = UTC
    """For a reader whose file has local times."""
    forecast_starts: np.ndarray | None = None
    """For a reader of forecasts: the start behind each step."""
    has_gaps_judged = False
    """For a forecast whose reader deals with missing maps. One with a hole then counts as missing."""

    @property
    def width(self) -> int:
        return len(self.sites) * max(1, len(self.meta.members))

    def read(self, steps: np.ndarray) -> np.ndarray:
        """A new float32 array with a row for each of the ascending `steps`."""
        raise NotImplementedError

    def origin(self, steps: np.ndarray) -> Any:
        """What these rows come from: files, rows of other sources, and all that was learnt from the whole record."""
        raise NotImplementedError

    def traced(self, steps: np.ndarray) -> Any:
        """While this and the settings stay the same, so do these rows."""
        return [array_digest(*self.times[steps].arrays().values()), self.times.step, self.origin(steps)]

    def digest_of(self, steps: np.ndarray) -> str:
        return digest(self.traced(steps))

    def in_place(self) -> dict | None:
        """Where to read this source directly, if a store would not improve on it."""
        return None

    def batches(self, count: int, rows_each: int = 1) -> Iterator[slice]:
        """Slices of `count` items, each small enough to read at once."""
        size = max(1, 2 * CHUNK_VALUES // (self.width * rows_each))
        return (slice(start, min(start + size, count)) for start in range(0, count, size))


class Field(Source):
    """A field in chunks, which can be read along either axis."""

    row_edges: np.ndarray
    column_edges: np.ndarray
    is_stored = False
    """Whether it lies on disk, where its `origin` alone tells its values."""

    def year_edges(self, steps: np.ndarray) -> np.ndarray:
        """Where among these steps a new year begins with a new chunk, as each does in a store."""
        rows = np.searchsorted(self.row_edges, steps, side="right")
        return np.flatnonzero((np.diff(self.times.year[steps]) > 0) & (np.diff(rows) > 0)) + 1

    def before_last_year(self, steps: np.ndarray) -> int:
        """How many of these steps stay in their chunks when the last year grows."""
        return int(self.year_edges(steps).max(initial=0))

    def is_worth_remembering(self, steps: np.ndarray) -> bool:
        """Whether a job should keep what it works out from these steps, for its successor."""
        return self.is_stored and len(steps) * self.width >= FEWEST_REMEMBERED

    def chunk(self, row: int, column: int) -> np.ndarray:
        raise NotImplementedError

    def chunks(self, rows: Sequence[int], column: int) -> Iterator[np.ndarray]:
        return (self.chunk(row, column) for row in rows)

    def column_blocks(self, max_width: int | None = None) -> list[slice]:
        """Ranges of sites that each lie within one column of chunks."""
        blocks = []
        for start, stop in pairwise(self.column_edges.tolist()):
            parts = math.ceil((stop - start) / max(1, max_width or stop))
            edges = np.linspace(start, stop, parts + 1).round().astype(int).tolist()
            blocks += [slice(*pair) for pair in pairwise(edges)]
        return blocks

    def stream(self, steps: np.ndarray, columns: slice) -> Iterator[tuple[slice, np.ndarray]]:
        """Chunk by chunk, which of `steps` it holds and their values in one of the column blocks."""
        column = int(np.searchsorted(self.column_edges, columns.start, side="right")) - 1
        left = self.column_edges[column]
        edges = np.searchsorted(steps, self.row_edges)
        rows = np.flatnonzero(np.diff(edges)).tolist()
        for row, values in zip(rows, self.chunks(rows, column), strict=True):
            own = slice(*edges[row : row + 2].tolist())
            yield own, values[:, columns.start - left : columns.stop - left][as_slice(steps[own] - self.row_edges[row])]

    def stream_between(
        self, steps: np.ndarray, columns: slice, start: int, stop: int
    ) -> Iterator[tuple[slice, np.ndarray]]:
        """The part of `stream` for `steps[start:stop]`."""
        for rows, values in self.stream(steps[start:stop], columns):
            yield slice(start + rows.start, start + rows.stop), values

    def read(self, steps: np.ndarray, columns: slice | None = None) -> np.ndarray:
        left = columns.start if columns else 0
        out = np.empty((len(steps), columns.stop - left if columns else self.width), np.float32)
        for block in [columns] if columns else self.column_blocks():
            for rows, values in self.stream(steps, block):
                out[rows, block.start - left : block.stop - left] = values
        return out


def array_digest(*arrays: np.ndarray) -> str:
    return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()[:16]


def as_slice(index: np.ndarray) -> Any:
    """A slice where the index is evenly spaced, which spares a copy."""
    gap = int(index[1] - index[0]) if len(index) > 1 else 1
    if gap == 0 or (np.diff(index) != gap).any():
        return index
    stop = int(index[-1]) + (1 if gap > 0 else -1)
    return slice(int(index[0]), stop if stop >= 0 else None, gap)


class MemoryField(Field):
    def __init__(self, values: np.ndarray, times: Times, sites: Sites, meta: Meta) -> None:
        self.values, self.times, self.sites, self.meta = values.astype(np.float32, copy=False), times, sites, meta
        self.row_edges, self.column_edges = np.array([0, len(times)]), np.array([0, self.width])

    def chunk(self, row: int, column: int) -> np.ndarray:
        return self.values[slice(*self.row_edges[row : row + 2]), slice(*self.column_edges[column : column + 2])]


def extremes_of(values: np.ndarray) -> tuple[np.floating, np.floating]:
    return np.fmin.reduce(values, axis=None), np.fmax.reduce(values, axis=None)
