"""The starts that are read together, and whether their members are whole."""

from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import batched
from typing import Any

import numpy as np

from etesian.data.forecast import ForecastField, remedies, start_in_words
from etesian.data.times import DAY, HOUR
from etesian.errors import StudyError

BATCH_VALUES, MOST_STARTS = 2**22, 256
OR_SKIP = "or set gaps: skip to go on with what is there"
Arrays = dict[str, np.ndarray]


def batches_of(fields: Mapping[str, ForecastField], starts: np.ndarray) -> list[tuple[int, ...]]:
    kindred: dict[Hashable, list[int]] = {}
    for start in starts.tolist():
        kindred.setdefault(tuple(field.kinship(start) for field in fields.values()), []).append(start)
    batches: list[tuple[int, ...]] = []
    for group in kindred.values():
        size = max(field.size(group[0]) for field in fields.values()) if len(group) > 1 else 0
        batches += batched(group, int(np.clip(BATCH_VALUES // max(size, 1), 1, MOST_STARTS)), strict=False)
    return sorted(batches)


def with_lagged(every: np.ndarray, wanted: np.ndarray, lag: int) -> np.ndarray:
    """Of all starts, the wanted ones and those up to `lag` seconds before one."""
    following = wanted[np.searchsorted(wanted, every).clip(max=len(wanted) - 1)]
    return every[(following >= every) & (following - every <= lag)]


def origin_of(fields: Mapping[str, ForecastField], starts: Sequence[int]) -> Any:
    return [list(starts), {name: field.origin(starts[0]) for name, field in fields.items()}]


def starts_in_words(starts: Sequence[int], calendar: str) -> str:
    first, last = (start_in_words(start, calendar) for start in (starts[0], starts[-1]))
    return f"start {first}" if len(starts) == 1 else f"starts {first} to {last}"


class BrokenMap(StudyError):
    """Its message names the start."""


@contextmanager
def naming_starts(starts: Sequence[int], calendar: str) -> Iterator[None]:
    try:
        yield
    except BrokenMap:
        raise
    except StudyError as error:
        raise StudyError(f"{starts_in_words(starts, calendar)}: {error}") from None


@dataclass(frozen=True)
class Batch:
    """Starts with the same members and leads."""

    starts: np.ndarray
    members: list[str]
    leads: np.ndarray
    stamps: np.ndarray
    """Starts × leads: the steps in the record."""
    fields: Collection[ForecastField]
    loose_leads: int = 0
    """How many at its end may be empty, as parts of a day or of a filter's window."""

    @classmethod
    def of(cls, starts: Sequence[int], piece: Arrays, fields: Collection[ForecastField]) -> Batch:
        stamps, loose = piece["stamps"] + np.subtract(starts, starts[0])[:, None], int(piece.get("loose_leads", 0))
        return cls(np.array(starts), piece["members"].tolist(), piece["leads"], stamps, fields, loose)

    @property
    def calendar(self) -> str:
        return next(iter(self.fields)).starts.calendar

    def start_in_words(self, row: int) -> str:
        return starts_in_words([self.starts[row]], self.calendar)

    def remedy(self, start: int) -> str:
        return remedies(self.fields, start)

    def refuse(self, marked: np.ndarray, fault: str, check: str = "", also: str = "") -> None:
        """Names the first of the marked maps, from starts × members × leads."""
        if marked.any():
            row, member, lead = np.argwhere(marked)[0]
            ways_out = f"{check}, or " * bool(check) + self.remedy(int(self.starts[row])) + f", {also}" * bool(also)
            where = f"{self.start_in_words(row)}, member {self.members[member]}, lead {self.leads[lead] / HOUR:g} h"
            raise BrokenMap(f"{where} {fault}; {ways_out}")

    def lost_leads(self) -> np.ndarray:
        """Steps may widen with the lead, or leave out the same hours of each day, but they do not narrow again."""
        steps = np.diff(self.leads)
        lost = self.leads[1:-1] - steps[1:]
        is_usual = (steps[1:, None] == steps).sum(axis=1) > 1
        return lost[(steps[:-1] > steps[1:]) & is_usual & np.isin(lost % DAY, self.leads % DAY)]

    def refuse_gaps(self, is_present: np.ndarray, is_wanted: np.ndarray) -> None:
        """Leads that all members lack at either end may be a part of a day, or padding, which `extents` tells."""
        if len(lost := self.lost_leads()):
            raise StudyError(
                f"{self.start_in_words(0)} lacks the lead {lost[0] / HOUR:g} h; "
                f"{self.remedy(int(self.starts[0]))}, {OR_SKIP}"
            )
        has_any = is_present.any(axis=1)
        is_inside = np.maximum.accumulate(has_any, axis=1) & np.maximum.accumulate(has_any[:, ::-1], axis=1)[:, ::-1]
        is_due = is_inside | ~has_any.any(axis=1, keepdims=True)
        lacking = ~is_present & (is_due & is_wanted)[:, None]
        self.refuse(lacking, "has no values, or not at every site or for its whole step", also=OR_SKIP)
