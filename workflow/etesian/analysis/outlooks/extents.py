"""Whether each start has all its leads and members. Only its fellows can tell what it has lost for good."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from etesian.analysis.outlooks.batches import OR_SKIP, Batch
from etesian.data.forecast import ForecastField, start_in_words
from etesian.data.times import DAY, HOUR
from etesian.errors import StudyError

log = logging.getLogger(__name__)


class Extent(NamedTuple):
    """Of one start. Leads outside the training's season count as there."""

    start: int
    members: int
    leads: int
    first: int
    last: int
    empty_from: int | None
    """The first of the leads at its end that are listed without values."""
    batch: Batch

    @property
    def name(self) -> str:
        return f"start {start_in_words(self.start, self.batch.calendar)}"

    def leads_in_words(self) -> str:
        return f"{self.leads} lead{'s' * (self.leads > 1)} from {self.first / HOUR:g} to {self.last / HOUR:g} h"

    def members_in_words(self) -> str:
        return f"{self.members} member{'s' * (self.members > 1)}"


_MEASURES: dict[str, Callable[[Extent], str]] = {"leads": Extent.leads_in_words, "members": Extent.members_in_words}


def extents_of(batch: Batch, is_present: np.ndarray, is_wanted: np.ndarray) -> list[Extent]:
    """From starts × members × leads, and starts × leads."""
    found, members = [], is_present.sum(axis=1)
    for row in np.flatnonzero(members.any(axis=1)):
        there = np.flatnonzero((members[row] > 0) | ~is_wanted[row])
        empty = batch.leads[there[-1] + 1 :].tolist()
        empty_from = empty[0] if len(empty) > batch.loose_leads else None
        first, last = batch.leads[there[[0, -1]]].tolist()
        found.append(
            Extent(int(batch.starts[row]), int(members[row].max()), len(there), first, last, empty_from, batch)
        )
    return found


def _refuse_odd_one_out(extents: list[Extent]) -> None:
    """Runs at other hours may be shorter, and so may a whole series of starts, such as hindcasts."""
    by_hour = defaultdict(list)
    for one in extents:
        by_hour[one.start % DAY].append(one)
    for fellows in (own for own in by_hour.values() if len(own) > 2):
        for key, in_words in _MEASURES.items():
            least, following, *_ = sorted(fellows, key=lambda one: getattr(one, key))
            counts = Counter(getattr(one, key) for one in fellows)
            if getattr(least, key) < getattr(following, key) and counts[getattr(following, key)] > 1:
                raise StudyError(
                    f"{least.name} has {in_words(least)}, and every other start at that hour at least "
                    f"{in_words(following)}; {least.batch.remedy(least.start)}, {OR_SKIP}"
                )


def shortfalls(extents: Iterable[Extent], refuses_gaps: bool, fields: Iterable[ForecastField]) -> list[str]:
    """Refuses what is surely broken. Returns, and logs, what may be wrong with the latest start."""
    if not (ordered := sorted(extents, key=lambda one: one.start)):
        return []
    *earlier, latest = ordered
    refuses = refuses_gaps and not all(field.is_checked for field in fields)
    if refuses:
        _refuse_odd_one_out(ordered)
    found = []
    if latest.empty_from is not None and not any(one.last > latest.last for one in earlier):
        if refuses and not earlier:
            raise StudyError(
                f"{latest.name} has no values from lead {latest.empty_from / HOUR:g} h on; "
                f"{latest.batch.remedy(latest.start)}, {OR_SKIP}"
            )
        found.append(f"The forecast has no values from lead {latest.empty_from / HOUR:g} h on.")
    if len(lost := latest.batch.lost_leads()):
        found.append(f"The latest start lacks the lead {lost[0] / HOUR:g} h.")
    for key, in_words in _MEASURES.items():
        if earlier and getattr(latest, key) < getattr(earlier[-1], key):
            found.append(
                f"The latest start has {in_words(latest)}, and the one before {in_words(earlier[-1])}. "
                "Unless it is a smaller run, a part is missing."
            )
        most = max(getattr(one, key) for one in ordered)
        if fewer := [one for one in earlier if getattr(one, key) < most]:
            log.warning(
                f"{len(fewer)} earlier starts have fewer than {most} {key}, such as {fewer[-1].name} with "
                f"{in_words(fewer[-1])}; unless they are smaller runs, parts are missing"
            )
    for text in found:
        log.warning(text)
    return found
