"""How records with different steps meet. A coarser step holds for each finer one that begins within it."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from etesian.data.cadence import rounded
from etesian.data.field import EXTREMES, Source
from etesian.data.times import DAY, Times, pace_text
from etesian.errors import StudyError

log = logging.getLogger(__name__)


def refuse_coarser_extremes(name: str, kind: str | None, times: Times, finer: Times) -> None:
    if kind in EXTREMES:
        raise StudyError(
            f"'{name}' holds a {kind}imum {pace_text(times.pace)}, which says nothing of each step "
            f"{pace_text(finer.pace)}; reduce the finer field with daily or every, or use a mean"
        )


def common_steps(records: Mapping[str, Times], kinds: Mapping[str, str | None]) -> tuple[Times, dict[str, np.ndarray]]:
    """The steps of the finest record that all cover, and each record's step at them.

    Instants within a day meet only at their own moment.
    """
    finest = min(records.values(), key=lambda times: (times.pace, times.mean_length))
    index = {}
    for name, times in records.items():
        is_same = times.calendar == finest.calendar and np.array_equal(times.seconds, finest.seconds)
        index[name] = np.arange(len(times)) if is_same else times.containing(finest)
        if kinds[name] == "instant" and finest.pace < DAY:
            if times.pace >= DAY:
                raise StudyError(f"'{name}' has one moment a day and another field several; give that one daily: mean")
            index[name][times.seconds[index[name]] != finest.seconds] = -1
            if times.pace > finest.pace:
                log.info(f"'{name}' has instants {pace_text(times.pace)}, so only those moments are used")
    shared = np.all([steps >= 0 for steps in index.values()], axis=0)
    if not shared.any():
        spans = "; ".join(f"'{name}' covers {times.span()}" for name, times in records.items())
        raise StudyError(f"the records share no time step: {spans}. Choose records that overlap")
    for name, times in records.items():
        if times.pace > finest.pace:
            refuse_coarser_extremes(name, kinds[name], times, finest)
    return finest[shared], {name: steps[shared] for name, steps in index.items()}


def common_steps_of(fields: Mapping[str, Source]) -> tuple[Times, dict[str, np.ndarray]]:
    """`common_steps`, for a caller that takes each field's values as they are."""
    kinds = {name: field.meta.kind for name, field in fields.items()}
    times, index = common_steps({name: field.times for name, field in fields.items()}, kinds)
    for name, field in fields.items():
        if kinds[name] == "total" and field.times.pace > times.pace:
            raise StudyError(f"'{name}' holds totals over longer steps than another field's; give it a rate's units")
    return times, index


def meeting(one: Times, other: Times) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of steps that overlap: each step of the finer record with the coarser one that it falls in."""
    is_coarser = one.pace >= other.pace
    index = one.containing(other) if is_coarser else other.containing(one)
    inside = np.flatnonzero(index >= 0)
    if not len(inside):
        raise StudyError(f"the records do not overlap: {one.span()} against {other.span()}. Choose ones that do")
    return (index[inside], inside) if is_coarser else (inside, index[inside])


@dataclass(frozen=True)
class Alignment:
    """Brings a record onto the steps of a classification, through the coarser steps of the two."""

    steps: np.ndarray
    """The classification's steps that the record covers."""
    target: np.ndarray
    """For each of the record's steps, its coarse step, or -1."""
    rows: np.ndarray
    """For each of `steps`, its coarse step."""
    length: int

    @classmethod
    def of(cls, classified: Times, record: Times) -> Alignment:
        classes, theirs = meeting(classified, record)
        coarse, place = np.unique(classes if classified.pace >= record.pace else theirs, return_inverse=True)
        steps, first = np.unique(classes, return_index=True)
        target = np.full(len(record), -1)
        target[theirs] = place
        return cls(steps, target, place[first], len(coarse))


def refuse_other_steps(name: str, new: Times, trained_step: int) -> None:
    """A model of daily weather says nothing of monthly means, nor one of months of days."""
    if len(new) > 1 and max(new.step, DAY) not in range(max(trained_step, DAY) // 2, 2 * max(trained_step, DAY)):
        trained = pace_text(int(rounded(np.array([trained_step]))[0]))
        raise StudyError(
            f"the new '{name}' has a step {pace_text(new.pace)}, and the training data {trained}; give it the same"
        )
