"""A classification and events on the steps that both cover, and what is counted there."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np

from etesian.analysis.patterns.classification import Classification
from etesian.config.links import LinksNode
from etesian.data.event_record import EventRecord
from etesian.data.meeting import Alignment, meeting, refuse_coarser_extremes
from etesian.data.times import DAY, Times
from etesian.methods.events.exceedances import Exceedances, Gathered
from etesian.methods.numerics.nearest import group_sums
from etesian.methods.statistics import skill
from etesian.methods.statistics.contingency import Counts, ratio, site_counts
from etesian.methods.statistics.significance import YearShuffle, lift_interval, resampling_blocks

BLOCK_VALUES = 2**21


class Weights(NamedTuple):
    names: list[str]
    """The regions; the last is `all`."""
    matrix: np.ndarray
    """Sites × regions."""


@dataclass(frozen=True)
class Tally:
    """What one pass over the events gives. The last axis is that of the regions, except in `maps`."""

    counts: Counts
    """For each step."""
    value_sums: np.ndarray
    value_counts: np.ndarray
    """For each pattern, of the values beyond the threshold."""
    weight: np.ndarray
    """Of the sites that have values."""
    errors: np.ndarray
    soft_errors: np.ndarray | None
    maps: dict[str, np.ndarray]
    """Patterns × sites."""

    @classmethod
    def joined(cls, parts: list[Tally]) -> Tally:
        sums = {
            key: None if getattr(parts[0], key) is None else reduce(add, (getattr(part, key) for part in parts))
            for key in vars(parts[0]).keys() - {"maps"}
        }
        maps = {key: np.hstack([part.maps[key] for part in parts]) for key in parts[0].maps}
        return cls(**sums, maps=maps)  # type: ignore[arg-type]


def _day_by_day(classified: Times, record: Times) -> tuple[Times, np.ndarray]:
    """The record's days within steps as long as weeks or months, and the step that each lies in."""
    days = Times(np.unique(record.seconds // DAY) * DAY, record.calendar)
    steps, inside = meeting(classified, days)
    return days[inside], steps


class Pairing:
    """With a lag, the events come later."""

    def __init__(
        self, settings: LinksNode, patterns: Classification, record: EventRecord, weights: Weights, lag: int = 0
    ) -> None:
        self.patterns, self.record, self.weights, self.count = patterns, record, weights, patterns.count
        lagged, steps = patterns.times.lagged(lag), np.arange(len(patterns.times))
        if record.times.pace > max(DAY, lagged.pace):
            refuse_coarser_extremes(settings.events, record.kind, record.times, lagged)
        is_held = lagged.pace > max(DAY, record.times.pace)
        if is_held:
            lagged, steps = _day_by_day(lagged, record.times)
        self.meeting = Alignment.of(lagged, record.times)
        self.steps = steps = steps[self.meeting.steps]
        """The classification's, each once for every day that it holds through."""
        self.times = lagged[self.meeting.steps] if is_held else patterns.times[steps]
        self.labels, self.honest = patterns.labels[steps], patterns.honest_labels[steps]
        self.strata = lagged[self.meeting.steps].strata
        self.years, self.folds = np.unique(patterns.years[steps], return_inverse=True)
        self.prior = skill.PRIOR_DAYS * max(1, DAY / patterns.times.step)
        moments = self.times.date % 10_000 * DAY + self.times.seconds % DAY * (patterns.times.step < DAY)
        self.shuffle = YearShuffle(self.folds, self.times.month - 1, moments, settings.resamples, settings.random_seed)

    @property
    def axes(self) -> dict[str, list]:
        return {"pattern": list(range(1, self.count + 1)), "region": self.weights.names}

    def map[T](self, function: Callable[[np.ndarray, Gathered], T]) -> list[T]:
        """Apply a function to each block of sites: to its weights in the regions, and its events on these steps."""

        def block(columns: slice, events: Exceedances) -> T:
            gathered = events.on_steps(self.meeting.target, self.meeting.length)
            return function(self.weights.matrix[columns], gathered.at(self.meeting.rows))

        return list(self.record.map(block, BLOCK_VALUES // len(self.times)))

    def _of_folds(self, values: np.ndarray) -> np.ndarray:
        """Fits × steps from the classification, narrowed to the folds and steps here."""
        fits = np.searchsorted(np.unique(self.patterns.years), self.years) if len(values) > 1 else np.zeros(1, int)
        return values[np.ix_(fits, self.steps)]

    def _errors(self, sites: Gathered, nested: bool = False) -> np.ndarray:
        refitted = self.patterns.fold_labels
        labels = self.labels[None] if refitted is None else self._of_folds(refitted).astype(np.int64)
        return skill.fold_errors(sites.observed, sites.events > 0, labels, self.strata, self.folds, self.prior, nested)

    def nested_errors(self) -> np.ndarray:
        """Scored fold × other fold left out × (forecast, climatology) × regions."""
        return reduce(add, self.map(lambda weights, sites: self._errors(sites, nested=True) @ weights))

    def counts(self, sites: Gathered) -> Counts:
        return site_counts(sites.events > 0, sites.observed, self.strata)

    def regional(self) -> Counts:
        return reduce(add, self.map(lambda weights, sites: self.counts(sites).over(weights)))

    def p_values(self, counts: Counts) -> np.ndarray:
        return self.shuffle.p_values(self.honest, self.count, counts, self.patterns.fold_labels is not None)

    def inference(self, regional: Counts) -> dict[str, np.ndarray]:
        total = regional.by(self.honest, self.count)
        blocks = resampling_blocks(self.folds, self.times.month)
        low, high = lift_interval(regional, self.honest, self.count, self.strata, blocks)
        p = self.p_values(regional)
        return {"lift_adjusted": ratio(total.events, total.expected), "lift_low": low, "lift_high": high, "p": p}

    def _maps(self, counts: Counts) -> dict[str, np.ndarray]:
        local = counts.by(self.labels, self.count)
        honest = local if self.patterns.fold_labels is None else counts.by(self.honest, self.count)
        return {
            "rate": ratio(local.events, local.observed),
            "events": np.where(counts.observed.any(axis=0), local.events, np.nan),
            "lift_adjusted": ratio(honest.events, honest.expected),
            "p": self.p_values(counts),
        }

    def tally(self) -> Tally:
        membership = None if self.patterns.membership is None else self._of_folds(self.patterns.membership)

        def block(weights: np.ndarray, sites: Gathered) -> Tally:
            counts, soft_errors = self.counts(sites), None
            if membership is not None:
                soft_errors = skill.soft_fold_errors(
                    counts.observed, counts.events, membership, self.strata, self.folds, self.prior
                )
            return Tally(
                counts=counts.over(weights),
                value_sums=group_sums(sites.total, self.labels, self.count) @ weights,
                value_counts=group_sums(sites.events, self.labels, self.count) @ weights,
                weight=sites.observed.any(axis=0) @ weights,
                errors=self._errors(sites).squeeze(axis=1) @ weights,
                soft_errors=None if soft_errors is None else soft_errors @ weights,
                maps=self._maps(counts),
            )

        return Tally.joined(self.map(block))
