"""Runs of consecutive steps. `joined` says of each step whether it directly follows the one before."""

from typing import NamedTuple

import numpy as np

from etesian.methods.numerics.compiling import compiled


class Timeline(NamedTuple):
    """In seconds. A step begins where the one before ends, unless the record has a hole between them."""

    begins: np.ndarray
    ends: np.ndarray
    bridge: int
    """The longest hole that does not end a spell."""

    @property
    def holes(self) -> np.ndarray:
        """Before each step."""
        return np.concatenate([[0], self.begins[1:] - self.ends[:-1]])[: len(self.ends)]


def runs(values: np.ndarray, joined: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The start and length of each run of equal values. A gap in the record ends a run."""
    starts = np.flatnonzero(np.concatenate([[True], (values[1:] != values[:-1]) | ~joined[1:]])[: len(values)])
    return starts, np.diff(starts, append=len(values))


def find_spells(steps: np.ndarray, timeline: Timeline) -> tuple[np.ndarray, np.ndarray]:
    """Each spell's first position in the ascending event `steps`, and their number in it."""
    return runs(steps - np.arange(len(steps)), timeline.holes[steps] <= timeline.bridge)


@compiled
def lasting_events(event: np.ndarray, observed: np.ndarray, timeline: Timeline, least: int, gap: int) -> np.ndarray:
    """Steps × sites. Observed breaks up to `gap` long are closed, and then spells shorter than `least` dropped."""
    begins, ends, bridge = timeline
    lasts = np.zeros(event.shape, np.bool_)
    # For each site: the spell's first and latest event, how far it is marked, and the latest step with a value.
    first, latest, marked, seen = np.full((4, event.shape[1]), -1)
    for step in range(len(event)):
        for site in range(event.shape[1]):
            if not observed[step, site]:
                continue
            if first[site] >= 0 and begins[step] - ends[seen[site]] > bridge:
                first[site] = -1
            if event[step, site]:
                if first[site] < 0 or (seen[site] != latest[site] and begins[step] - ends[latest[site]] > gap):
                    first[site] = marked[site] = step
                if ends[step] - begins[first[site]] >= least:
                    for inside in range(marked[site], step + 1):
                        lasts[inside, site] = observed[inside, site]
                    marked[site] = step + 1
                latest[site] = step
            seen[site] = step
    return lasts
