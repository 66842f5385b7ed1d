"""Passes over a field for its extremes. Each decodes a chunk once, and skips the steps that an earlier job has seen."""

from collections.abc import Callable
from functools import partial

import numpy as np

from etesian.analysis.running import Shelf
from etesian.data.field import Field
from etesian.methods.events.tails import Scan

FLOAT32 = np.dtype(np.float32)
LARGEST_SHELVED_SHARE = 1 / 8
"""Of a field's values. More would take too much disk."""
_MARKS = ("end", "last_year")
"""Where a later pass can go on."""


class Pass:
    """Over some steps of a field, for one range of its sites at a time.

    What it leaves on a shelf serves a stricter threshold, and a record that has grown or whose last year has changed.
    Wherever the shelf holds too little it starts afresh, so the result is always that of a fresh pass.
    """

    def __init__(
        self, field: Field, steps: np.ndarray, upper: bool, shelf: Shelf | None, least: float | None = None
    ) -> None:
        self.field, self.steps, self.upper, self.shelf, self.least = field, steps, upper, shelf, least
        self.before_last_year = field.before_last_year(steps)
        self._origins: dict[int, str] = {}

    def most_extreme(self, sites: slice, count: int) -> Scan:
        """A scan that can rank so many values of each site."""
        keep = count + count // 16 + 8 if self.shelf else count  # so that the record may grow
        return self._scan(sites, partial(self._new_scan, sites, keep=keep), lambda scan: scan.knows_most_extreme(count))

    def beyond(self, sites: slice, limit: np.ndarray, eased: np.ndarray) -> Scan:
        """A scan that holds all beyond the limit. A fresh one goes by `eased`, so that the limit may move a little."""
        new_scan = partial(self._new_scan, sites, limit=eased if self.shelf else limit)
        return self._scan(sites, new_scan, lambda scan: scan.knows_beyond(limit))

    def _new_scan(self, sites: slice, keep: int = 0, limit: np.ndarray | None = None) -> Scan:
        width = sites.stop - sites.start
        return Scan(width, len(self.steps), self.upper, FLOAT32, keep=keep, limit=limit, least=self.least)

    def _scan(self, sites: slice, new_scan: Callable[[], Scan], suffices: Callable[[Scan], bool]) -> Scan:
        scan = new_scan()
        if seen := self._resume(sites, scan):
            self._finish(sites, scan, seen)
            if suffices(scan):
                return scan
            scan = new_scan()
        self._finish(sites, scan, 0)
        return scan

    def _origin(self, rows: int) -> str:
        """Of the first rows."""
        if rows not in self._origins:
            self._origins[rows] = self.field.digest_of(self.steps[:rows]) if rows else ""
        return self._origins[rows]

    def _resume(self, sites: slice, scan: Scan) -> int:
        """Returns the rows that it need not read."""
        held = self.shelf.get(str(sites.start)) if self.shelf else None
        if held is None:
            return 0
        for mark in _MARKS:
            at_mark = {name.removeprefix(f"{mark}."): held[name] for name in held if name.startswith(f"{mark}.")}
            rows = int(at_mark["rows"])
            if 0 < rows <= len(self.steps) and at_mark["origin"] == self._origin(rows):
                scan.resume(held, at_mark, rows)
                return rows
        return 0

    def _finish(self, sites: slice, scan: Scan, seen: int) -> None:
        """Feeds the scan the rows that it has not seen, and shelves it."""
        last_year, end = max(seen, self.before_last_year), len(self.steps)
        scan.feed(self.field.stream_between(self.steps, sites, seen, last_year))
        earlier = scan.counters()
        scan.feed(self.field.stream_between(self.steps, sites, last_year, end))
        if not self.shelf or seen == end or (scan.keep or scan.count.mean()) > LARGEST_SHELVED_SHARE * end:
            return
        held = scan.held()
        for mark, rows, counters in zip(_MARKS, (end, last_year), (scan.counters(), earlier), strict=True):
            counters |= {"rows": np.array(rows), "origin": np.array(self._origin(rows))}
            held |= {f"{mark}.{name}": values for name, values in counters.items()}
        self.shelf.put(str(sites.start), held)
