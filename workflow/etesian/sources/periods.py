"""One value for each day, or each shorter period. A period that lacks too much at a site is missing there."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from etesian.data.cadence import rounded, shares
from etesian.data.field import EXTREMES, Source, array_digest
from etesian.data.notes import note
from etesian.data.times import HOUR, Times
from etesian.errors import StudyError
from etesian.sources.temporal import Wrapper

_KINDS = {"mean": "mean", "min": "min", "max": "max", "sum": "total"}


def steps_of_each_site(source: Source) -> Iterator[np.ndarray]:
    steps = np.arange(len(source.times))
    observed = np.vstack(
        [np.packbits(~np.isnan(source.read(steps[rows])), axis=1) for rows in source.batches(len(steps))]
    )
    return (np.flatnonzero(observed[:, site // 8] & (128 >> site % 8)) for site in range(source.width))


def _total_over(inner: Source, statistic: str) -> int | None:
    if statistic == "sum" or inner.meta.kind != "total" or inner.times.spans is None or inner.meta.total_over:
        return None if statistic == "sum" else inner.meta.total_over
    if len(lengths := np.unique(inner.times.spans)) > 1:
        raise StudyError(f"totals over steps of different lengths have no {statistic}; give the field a rate's units")
    return int(lengths[0])


class Reduced(Wrapper):
    """Of each period's `length`, the field's hours leave `window`."""

    def __init__(self, inner: Source, statistic: str, coverage: float, length: int, window: int) -> None:
        times, self.statistic, self.coverage = inner.times, statistic, coverage
        # A step that straddles midnight counts for the day that holds most of it.
        moments = times.seconds + (
            0 if times.spans is None else np.maximum(np.minimum(times.spans, length) // 2 - 1, 0)
        )
        periods, self.first, self.count = np.unique(moments // length, return_index=True, return_counts=True)
        self.period = np.repeat(np.arange(len(periods)), self.count)
        reduced = Times(periods * length, times.calendar, np.full(len(periods), window))
        super().__init__(inner, reduced, kind=_KINDS[statistic], total_over=_total_over(inner, statistic))
        self.weights = None if times.spans is None or np.ptp(times.spans) == 0 else times.spans.astype(float)
        self.by_site: np.ndarray | None = None
        """Periods × sites: the share that each station has of its own usual reports."""
        if times.spans is not None and (times.is_tiled or inner.meta.kind in ("total", *EXTREMES)):
            self.shares = times.spans / window
            self._check_spans(window)
        else:
            self.shares = shares(times.seconds, length, times.step, statistic == "sum")
            if inner.sites.names is not None:
                self.by_site = self._shares_by_site(length)
        self.may_overlap = statistic != "sum" or times.spans is None

    def _check_spans(self, window: int) -> None:
        """Refuse what would leave every period missing."""
        covered, hours = np.bincount(self.period, self.shares), np.median(np.asarray(self.inner.times.spans)) / HOUR
        if len(covered) > 2 and not self.inner.times.is_tiled and covered.max() < min(1, self.coverage) - 1e-9:
            raise StudyError(
                f"each value covers {hours:g} h and {window / HOUR:g} h have {self.count.max()} of them, so their "
                f"{self.statistic} would miss the rest; get every hour, or set accumulated to the true period"
            )
        is_one_clock = self.inner.sites.names is None or self.width == 1
        if self.statistic == "sum" and is_one_clock and np.median(covered) > 1.01:
            raise StudyError(
                f"its totals over {hours:g} h overlap, so their sum would count some twice; keep those that follow "
                "one another with hours, such as hours: [0]"
            )

    def _shares_by_site(self, length: int) -> np.ndarray:
        """Stations keep to their own clocks, which can change, so each is judged by its own record."""
        inner = self.inner
        found, paces = np.zeros((len(self.times), self.width), np.float32), set()
        known: dict[str, int] = {}
        for site, reported in enumerate(steps_of_each_site(inner)):
            if len(reported) and known.setdefault(array_digest(reported), site) != site:
                found[:, site] = found[:, known[array_digest(reported)]]
            elif len(reported):
                weights = shares(inner.times.seconds[reported], length, inner.times.step, self.statistic == "sum")
                found[:, site] = np.bincount(self.period[reported], weights, len(self.times))
                paces.add(int(rounded(np.array([np.median(weights) * length], np.int64))[0]))
        if len(paces) > 1:
            note(f"stations report every {min(paces) / HOUR:g} to {max(paces) / HOUR:g} h; each is judged by its own")
        return found

    def origin(self, steps: np.ndarray) -> Any:
        judged = self.shares[self.behind(steps)] if self.by_site is None else self.by_site[steps]
        return [super().origin(steps), array_digest(judged)]

    def behind(self, steps: np.ndarray) -> np.ndarray:
        count = self.count[steps]
        return np.repeat(self.first[steps] - (np.cumsum(count) - count), count) + np.arange(count.sum())

    def read(self, steps: np.ndarray) -> np.ndarray:
        out = np.empty((len(steps), self.width), np.float32)
        for rows in self.batches(len(steps), -(-int(self.count.max()) // 4)):
            values = self.inner.read(self.behind(steps[rows]))
            for row, block in enumerate(np.split(values, np.cumsum(self.count[steps[rows]])[:-1]), rows.start):
                out[row] = self._reduce(steps[row], block)
        return out

    def _reduce(self, period: int, values: np.ndarray) -> np.ndarray:
        steps, seen = slice(self.first[period], self.first[period] + len(values)), ~np.isnan(values)
        if self.by_site is not None:
            share = self.by_site[period]
        else:
            share = self.shares[steps].sum() if seen.all() else self.shares[steps] @ seen
        if self.statistic in EXTREMES:
            reduced = (np.fmin if self.statistic == "min" else np.fmax).reduce(values)
        elif self.statistic == "sum":
            # What is missing is taken to be like the rest.
            reduced = values.sum(axis=0, dtype=float, where=seen) / np.where(
                share < 1 - 1e-5, np.maximum(share, 1e-9), 1
            )
        elif self.meta.circular:
            reduced = np.degrees(np.angle(self._mean(np.exp(1j * np.radians(values)), seen, steps))) % 360
        else:
            reduced = self._mean(values, seen, steps)
        is_whole = (share >= self.coverage - 1e-5) & (self.may_overlap | (share < 1.01))
        return np.where(is_whole & seen.any(axis=0), reduced, np.nan)

    def _mean(self, values: np.ndarray, seen: np.ndarray, steps: slice) -> np.ndarray:
        if self.weights is None:
            return values.sum(axis=0, dtype=np.result_type(values, float), where=seen) / np.maximum(seen.sum(axis=0), 1)
        return self.weights[steps] @ np.where(seen, values, 0) / np.maximum(self.weights[steps] @ seen, 1)


class TotalOfMeans(Wrapper):
    """From each step's mean of shorter totals to its own total."""

    def __init__(self, inner: Source) -> None:
        super().__init__(inner, kind="total", total_over=None)
        self.counts = np.asarray(inner.times.spans) / int(inner.meta.total_over or 1)

    def origin(self, steps: np.ndarray) -> Any:
        return [super().origin(steps), self.inner.meta.total_over]

    def read(self, steps: np.ndarray) -> np.ndarray:
        return (self.inner.read(steps) * self.counts[steps, None]).astype(np.float32)
