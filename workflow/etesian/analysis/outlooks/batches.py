"""The starts that are read together, and whether their members are whole."""

import logging
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from itertools import batched
from typing import Any

import numpy as np

from etesian.data.forecast import ForecastField, start_in_words
from etesian.data.times import HOUR
from etesian.errors import StudyError

log = logging.getLogger(__name__)
BATCH_VALUES, MOST_STARTS = 2**22, 256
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


def origin_of(fields: Mapping[str, ForecastField], starts: Sequence[int]) -> Any:
    return [list(starts), {name: field.origin(starts[0]) for name, field in fields.items()}]


def starts_in_words(starts: Sequence[int], calendar: str) -> str:
    first, last = (start_in_words(start, calendar) for start in (starts[0], starts[-1]))
    return f"start {first}" if len(starts) == 1 else f"starts {first} to {last}"


@dataclass(frozen=True)
class Batch:
    """Starts with the same members and leads."""

    starts: np.ndarray
    members: list[str]
    leads: np.ndarray
    stamps: np.ndarray
    """Starts × leads: the steps in the record."""
    calendar: str

    @classmethod
    def of(cls, starts: Sequence[int], piece: Arrays, calendar: str) -> Batch:
        stamps = piece["stamps"] + np.subtract(starts, starts[0])[:, None]
        return cls(np.array(starts), piece["members"].tolist(), piece["leads"], stamps, calendar)

    def first_of(self, marked: np.ndarray) -> str:
        """Names the first of the marked maps, from starts × members × leads."""
        start, member, lead = np.argwhere(marked)[0]
        words = starts_in_words([self.starts[start]], self.calendar)
        return f"{words}, member {self.members[member]}, lead {self.leads[lead] / HOUR:g} h"

    def refuse_gaps(self, is_present: np.ndarray, is_wanted: np.ndarray) -> None:
        """Leads that all members lack at either end are a part of a day, or padding."""
        has_any = is_present.any(axis=1)
        is_inside = np.maximum.accumulate(has_any, axis=1) & np.maximum.accumulate(has_any[:, ::-1], axis=1)[:, ::-1]
        is_due = is_inside | ~has_any.any(axis=1, keepdims=True)
        if (lacking := ~is_present & (is_due & is_wanted)[:, None]).any():
            raise StudyError(
                f"{self.first_of(lacking)} has no values, or not for its whole step; fetch it again, "
                "or set gaps: skip to go on with the members that are there"
            )
