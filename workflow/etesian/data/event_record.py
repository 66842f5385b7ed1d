"""The events' times, values and missing masks, kept so that nothing later reads the field again."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import pairwise

import numpy as np

from etesian.data.clocks import on_one_clock
from etesian.data.sites import Sites
from etesian.data.times import Times
from etesian.methods.events.exceedances import Exceedances, Gathered
from etesian.methods.numerics.parallel import ordered_map
from etesian.support.lazy import LazySequence


@dataclass(frozen=True, eq=False)
class EventRecord:
    times: Times
    sites: Sites
    units: str
    kind: str | None
    counts: np.ndarray
    """Each site's events."""
    edges: np.ndarray
    """The sites at which the blocks begin, and the last one ends."""
    blocks: Sequence[Exceedances]
    """In memory, or read on use."""
    is_complete: bool = False
    """Whether every site is known to have a value at every step."""

    @cached_property
    def _recent(self) -> Callable[[int], Exceedances]:
        return lru_cache(2)(self.blocks.__getitem__)

    def changed(self, change: Callable[[slice, Exceedances], Exceedances]) -> EventRecord:
        """Each block is changed as it is used."""

        def block(number: int) -> Exceedances:
            return change(slice(*self.edges[number : number + 2].tolist()), self.blocks[number])

        return replace(self, blocks=LazySequence(block, len(self.blocks)))

    def on_one_clock(self) -> EventRecord:
        return self.changed(lambda _, events: on_one_clock(events, self.times, self.sites))

    def between(self, start: int, stop: int) -> Iterator[tuple[slice, slice, Exceedances]]:
        """The blocks that hold a range of sites: each one's own sites, the wanted ones within it, and its events."""
        for number in range(np.searchsorted(self.edges, start, side="right") - 1, np.searchsorted(self.edges, stop)):
            first, last = self.edges[number : number + 2].tolist()
            yield slice(first, last), slice(max(start - first, 0), stop - first), self._recent(number)

    def in_turn(self) -> Iterator[tuple[slice, Exceedances]]:
        for number, sites in enumerate(pairwise(self.edges.tolist())):
            yield slice(*sites), self.blocks[number]

    def dense(self, sites: np.ndarray, target: np.ndarray, length: int) -> Gathered:
        """`Exceedances.on_steps` for a few ascending sites."""
        block, found = np.searchsorted(self.edges, sites, side="right") - 1, []
        for number in np.unique(block).tolist():
            octets = self._recent(number).split(8)
            octet, within = np.divmod(sites[block == number] - self.edges[number], 8)
            for needed in np.unique(octet):
                found.append(np.array(octets[needed].on_steps(target, length))[..., within[octet == needed]])
        observed, count, total = np.concatenate(found, axis=-1)
        return Gathered(observed > 0, count, total)

    def map[T](self, function: Callable[[slice, Exceedances], T], max_width: int | None = None) -> Iterator[T]:
        """Apply a function to each range of sites and its events, in threads."""

        def apply(number: int) -> list[T]:
            start, block, results = int(self.edges[number]), self.blocks[number], []
            for part in block.split(max_width) if max_width else [block]:
                results.append(function(slice(start, start + part.width), part))
                start += part.width
            return results

        for results in ordered_map(apply, range(len(self.blocks))):
            yield from results
