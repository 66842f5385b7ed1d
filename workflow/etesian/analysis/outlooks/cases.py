"""A case is one lead of one start."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from etesian.analysis.outlooks.batches import Batch
from etesian.analysis.outlooks.labelling import Labelled
from etesian.analysis.outlooks.steps import Clock, Moments
from etesian.data.forecast import moment_text
from etesian.data.times import DAY, HOUR
from etesian.errors import StudyError


def hours(seconds: np.ndarray) -> np.ndarray:
    return seconds / HOUR if (seconds % HOUR).any() else seconds // HOUR


@dataclass(frozen=True)
class CaseArrays:
    start: np.ndarray
    lead: np.ndarray
    stamp: np.ndarray
    members: np.ndarray
    unusual: np.ndarray
    """How many of them."""
    counts: np.ndarray
    """Of the members in each pattern."""

    @classmethod
    def of(cls, batch: Batch, counts: np.ndarray, unusual: np.ndarray) -> CaseArrays:
        """From starts × leads × patterns."""
        start, lead = is_case = np.nonzero(members := counts.sum(axis=-1).round().astype(int))
        return cls(
            batch.starts[start],
            batch.leads[lead],
            batch.stamps[is_case],
            members[is_case],
            unusual[is_case],
            counts[is_case],
        )

    @classmethod
    def of_labels(cls, one: Labelled, patterns: int) -> CaseArrays:
        starts, _, leads = one.labels.shape
        cell = np.arange(starts * leads).reshape(starts, 1, leads) * patterns + one.labels
        is_there, shape = one.labels >= 0, (starts, leads, patterns)
        counts: np.ndarray = np.bincount(cell[is_there], minlength=np.prod(shape)).astype(np.int32).reshape(shape)
        if one.doubt:
            doubted = np.bincount(cell[is_there], one.doubt.chance[is_there], counts.size).reshape(shape)
            counts = counts - doubted
            counts[..., one.doubt.otherwise] += doubted.sum(axis=-1)
        return cls.of(one.batch, counts, one.is_unusual.sum(axis=1))


class Cases:
    """In the order of their starts and leads."""

    def __init__(self, parts: list[CaseArrays], clock: Clock, longest_step: int = 0) -> None:
        """`longest_step` is that of the observed events, if it matters when the last one ended."""
        if not any(len(part.start) for part in parts):
            raise StudyError(
                f"no start has values within the season of the training, {clock.record.in_words()}; "
                "train on the forecast's months too"
            )
        joined = {key.name: np.concatenate([getattr(part, key.name) for part in parts]) for key in fields(CaseArrays)}
        order = np.lexsort((joined["lead"], joined["start"]))
        self.all, self.clock = CaseArrays(**{key: values[order] for key, values in joined.items()}), clock
        length = max(clock.step, longest_step)
        before = clock.stamps(self.all.start // length * length - clock.step)
        # A week's chance is that of all the record's steps, also those between a forecast's leads.
        between = np.unique(self.all.stamp)[:, None] + np.arange(0, 2 * DAY * (clock.step < DAY) or 1, clock.step)
        stamps = np.union1d(between, before if longest_step else self.all.stamp[:1])
        self.steps: Moments = clock.at(stamps)
        """Those that a case is for, any between them, and the last that had ended at each start."""
        self.step, self.before = np.searchsorted(stamps, self.all.stamp), np.searchsorted(stamps, before)
        self.starts, self.of_start = np.unique(self.all.start, return_inverse=True)
        self.leads, self.of_lead = np.unique(self.all.lead, return_inverse=True)

    def __len__(self) -> int:
        return len(self.step)

    @cached_property
    def shares(self) -> np.ndarray:
        """Cases × patterns."""
        return self.all.counts / self.all.members[:, None]

    @cached_property
    def start_text(self) -> np.ndarray:
        """Dates alone, if all are at midnight."""
        text = np.array(moment_text(self.starts, self.steps.calendar))
        return text if (self.starts % DAY).any() else text.astype("U10")

    @cached_property
    def step_text(self) -> np.ndarray:
        """Days that are instants keep their hour."""
        are_instants = np.array_equal(self.all.start + self.all.lead, self.all.stamp)
        return np.array(self.steps.text(with_clock=bool(self.clock.offset) and are_instants))

    def rows(self, key: str, labels: Any, **columns: np.ndarray) -> pd.DataFrame:
        """A row for each case and label, from arrays over both."""
        count = len(labels)
        named = {
            "start": pd.Categorical.from_codes(self.of_start.repeat(count), pd.Index(self.start_text)),
            "lead": hours(self.all.lead).repeat(count),
            "time": pd.Categorical.from_codes(self.step.repeat(count), pd.Index(self.step_text)),
            key: np.tile(labels, len(self)),
        }
        return pd.DataFrame(named | {name: values.ravel() for name, values in columns.items()})

    def starts_table(self) -> pd.DataFrame:
        table = pd.DataFrame({"lead": hours(self.all.lead), "members": self.all.members, "unusual": self.all.unusual})
        by_start = table.groupby(self.of_start)
        columns = {
            "members": by_start.members.max(),
            "fewest_members": by_start.members.min(),
            "first_lead": by_start.lead.min(),
            "last_lead": by_start.lead.max(),
            "unusual": by_start.unusual.sum() / by_start.members.sum(),
        }
        return pd.DataFrame({"start": self.start_text, **columns})
