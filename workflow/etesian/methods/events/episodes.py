"""Events that touch in space and time, found site after site without ever holding the dense mask.

`reach` gives for each step the last one that still joins it.
"""

from typing import NamedTuple

import numpy as np

from etesian.methods.events.exceedances import Exceedances
from etesian.methods.numerics.compiling import compiled


def earlier_neighbours(cells: np.ndarray, shape: tuple[int, int], wraps: bool) -> np.ndarray:
    """Sites × 5: those of the eight around each that come before it in `cells`, and else -1."""
    rows, columns = shape
    site_at = np.full((rows + 1, columns + 2), -1, np.int32)
    row, column = np.divmod(cells, columns)
    site_at[row + 1, column + 1] = np.arange(len(cells))
    if wraps:
        site_at[:, 0], site_at[:, -1] = site_at[:, -2], site_at[:, 1]
    around = [site_at[row + down, column + right] for down, right in ((1, 0), (0, 1), (0, 2), (0, 0), (1, 2))]
    return np.stack([np.where(other < np.arange(len(cells)), other, np.int32(-1)) for other in around], axis=1)


@compiled
def _root(parent: np.ndarray, label: int) -> int:
    while parent[label] != label:
        parent[label] = label = parent[parent[label]]
    return label


@compiled
def _join(
    offsets: np.ndarray, steps: np.ndarray, severity: np.ndarray, reach: np.ndarray, neighbours: np.ndarray,
    edges: np.ndarray, runs: np.ndarray, parent: np.ndarray, sums: np.ndarray, used: int, labels: np.ndarray,
) -> int:  # fmt: skip
    """`runs` has each one's first step, reach and label. `edges` says where each site's begin."""
    before = len(edges) - len(offsets)
    run, at, until = edges[before], np.zeros(5, np.int64), np.zeros(5, np.int64)
    for site in range(len(offsets) - 1):
        near = 0
        for other in neighbours[site]:
            if other >= 0:
                at[near], until[near] = edges[other], edges[other + 1]
                near += 1
        event, end = offsets[site], offsets[site + 1]
        while event < end:
            begun, first, last, total = event, steps[event], reach[steps[event]], severity[event]
            event += 1
            while event < end and steps[event] <= last:
                last, total = reach[steps[event]], total + severity[event]
                event += 1
            label = -1
            for side in range(near):
                theirs, stop = at[side], until[side]
                while theirs < stop and runs[theirs, 1] < first:
                    theirs += 1
                at[side] = theirs
                while theirs < stop and runs[theirs, 0] <= last:
                    if runs[theirs, 2] != label:
                        root = _root(parent, runs[theirs, 2])
                        if label >= 0:
                            parent[max(root, label)] = min(root, label)
                        label = root if label < 0 else min(root, label)
                    theirs += 1
            if label < 0:
                parent[used], sums[used], label = used, 0, used
                used += 1
            runs[run, 0], runs[run, 1], runs[run, 2] = first, last, label
            run += 1
            sums[label] += total
            for inside in range(begun, event):
                labels[inside] = label
        edges[before + site + 1] = run
    return used


@compiled
def _number(parent: np.ndarray, sums: np.ndarray) -> int:
    """In place: each label's episode, and each episode's sum. A parent comes before its children."""
    count = 0
    for label in range(len(parent)):
        if parent[label] == label:
            parent[label], sums[count] = count, sums[label]
            count += 1
        else:
            parent[label] = parent[parent[label]]
            sums[parent[label]] += sums[label]
    return count


class Joiner:
    """Takes a grid's blocks in order. Of earlier blocks it keeps the runs of events in the last two rows."""

    def __init__(self, neighbours: np.ndarray, reach: np.ndarray) -> None:
        self.neighbours, self.reach, self.done, self.used = neighbours, reach.astype(np.int32), 0, 0
        self.look_back = int((np.arange(len(neighbours))[:, None] - neighbours)[neighbours >= 0].max(initial=0))
        self.edges, self.runs = np.zeros(1, np.int64), np.zeros((0, 3), np.int32)
        self.parent, self.sums = np.zeros(0, np.int32), np.zeros(0)

    def add(self, events: Exceedances, severity: np.ndarray) -> np.ndarray:
        """Each event's label. Several labels may turn out to be one episode."""
        count, kept = len(events.steps), len(self.edges) - 1
        if self.used + count > len(self.parent):
            # Pages that are never written take no memory.
            parent, sums = np.empty(2 * self.used + count, np.int32), np.empty(2 * self.used + count)
            parent[: self.used], sums[: self.used] = self.parent[: self.used], self.sums[: self.used]
            self.parent, self.sums = parent, sums
        edges, runs = np.pad(self.edges, (0, events.width)), np.empty((len(self.runs) + count, 3), np.int32)
        runs[: len(self.runs)] = self.runs
        neighbours = self.neighbours[self.done : self.done + events.width] - np.int32(self.done - kept)
        labels = np.empty(count, np.int32)
        self.used = _join(
            events.offsets, events.steps, severity, self.reach, neighbours,
            edges, runs, self.parent, self.sums, self.used, labels,
        )  # fmt: skip
        edges, self.done = edges[-self.look_back - 1 :], self.done + events.width
        self.edges, self.runs = edges - edges[0], runs[edges[0] : edges[-1]].copy()
        return labels

    def finish(self) -> tuple[np.ndarray, np.ndarray]:
        """Each label's episode, and each episode's severity."""
        count = _number(self.parent[: self.used], self.sums)
        return self.parent[: self.used], self.sums[:count]


class Traits(NamedTuple):
    """Of each episode. Peaks of a lower tail are negated."""

    first: np.ndarray
    last: np.ndarray
    peak_step: np.ndarray
    peak_site: np.ndarray
    peak: np.ndarray
    sites: np.ndarray
    area: np.ndarray
    latest_site: np.ndarray

    @classmethod
    def of_none(cls, count: int) -> Traits:
        first, last, step, site, sites, latest = np.repeat([[2**31], [-1], [0], [0], [0], [-1]], count, axis=1)
        return cls(first, last, step, site, np.full(count, -np.inf, np.float32), sites, np.zeros(count), latest)


@compiled
def describe(
    offsets: np.ndarray, steps: np.ndarray, values: np.ndarray, sign: float, labels: np.ndarray, ranks: np.ndarray,
    start: int, area: np.ndarray, traits: Traits, footprints: np.ndarray,
) -> None:  # fmt: skip
    """Adds a block that begins at the site `start`. `ranks` has each label's episode, or -1 if it is not listed."""
    first, last, peak_step, peak_site, peak, sites, covered, latest_site = traits
    for site in range(start, start + len(offsets) - 1):
        for event in range(offsets[site - start], offsets[site - start + 1]):
            rank = ranks[labels[event]]
            if rank < 0:
                continue
            step, value = steps[event], np.float32(sign) * values[event]
            first[rank], last[rank] = min(first[rank], step), max(last[rank], step)
            if value > peak[rank] or (value == peak[rank] and step < peak_step[rank]):
                peak[rank], peak_step[rank], peak_site[rank] = value, step, site
            if latest_site[rank] != site:
                latest_site[rank] = site
                sites[rank] += 1
                covered[rank] += area[site]
            if rank < len(footprints) and not footprints[rank, site] >= value:
                footprints[rank, site] = value


@compiled
def add_to_courses(
    steps: np.ndarray, sizes: np.ndarray, labels: np.ndarray, ranks: np.ndarray, shifts: np.ndarray, courses: np.ndarray
) -> None:
    """The episodes' severities at each of their steps lie end to end. `shifts` lead from a step to its place there."""
    for event in range(len(steps)):
        rank = ranks[labels[event]]
        if rank >= 0:
            courses[shifts[rank] + steps[event]] += sizes[event]


@compiled
def lulls(shares: np.ndarray, begins: np.ndarray, depth: float) -> np.ndarray:
    """Marks the step after each low that is `depth` times exceeded on both sides, within a run."""
    cuts, highest, lowest = np.zeros(len(shares), np.bool_), 0.0, 0
    for step, share in enumerate(shares):
        is_cut = not begins[step] and depth * shares[lowest] <= min(highest, share)
        cuts[min(lowest + 1, step)] |= is_cut
        if begins[step] or is_cut or share > highest:
            highest, lowest = share, step
        elif share < shares[lowest]:
            lowest = step
    return cuts
