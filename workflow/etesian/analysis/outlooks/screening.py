"""Looks at a target's maps as they are read, before means over days or areas hide what is wrong with them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from etesian.analysis.outlooks.batches import OR_SKIP, Batch
from etesian.analysis.outlooks.soundness import CHECK, are_flat, must_vary, refuse_flat
from etesian.data.field import Source
from etesian.data.forecast import ForecastField
from etesian.errors import StudyError
from etesian.sources.temporal import Wrapper

SAMPLED_VALUES, STRETCHES = 2**22, 16
MARGIN, MARGIN_OF_AMOUNTS = 3, 50
"""How many times the observed range a forecast may lie beyond it. Amounts such as rain have long upper tails."""
FEWEST_SITES = 9
LEAST_COVER = 0.9
"""Of the weight in an area's mean. Models and observations draw their coasts differently."""


class Range(NamedTuple):
    low: float
    high: float

    @classmethod
    def of(cls, observed: Source) -> Range:
        """From stretches all over a long record."""
        length = max(1, SAMPLED_VALUES // (STRETCHES * observed.width))
        parts = np.array_split(np.arange(len(observed.times)), min(STRETCHES, len(observed.times)))
        values = np.concatenate([observed.read(steps[:length]) for steps in parts])
        return cls(float(np.fmin.reduce(values, axis=None)), float(np.fmax.reduce(values, axis=None)))

    def excludes(self, values: np.ndarray) -> np.ndarray:
        width = self.high - self.low or np.inf
        above = MARGIN_OF_AMOUNTS if abs(self.low) < width / 10 else MARGIN
        return (values < self.low - MARGIN * width) | (values > self.high + above * width)


class Screened(Wrapper):
    """Kindred starts side by side. Each subclass looks for one fault."""

    def __init__(self, inner: Source, field: ForecastField, starts: Sequence[int]) -> None:
        super().__init__(inner)
        self.field, self.starts = field, starts
        self.members = inner.meta.members[: len(inner.meta.members) // len(starts)]

    def screen(self, maps: np.ndarray, batch: Batch) -> None:
        """Starts × members × leads × sites, which it may change."""
        raise NotImplementedError

    def read(self, steps: np.ndarray) -> np.ndarray:
        values = self.inner.read(steps).reshape(len(steps), len(self.starts), len(self.members), -1)
        stamps = self.times.seconds[steps]
        piece = {"stamps": stamps, "leads": (stamps - self.starts[0]).clip(0), "members": np.array(self.members)}
        self.screen(np.moveaxis(values, 0, 2), Batch.of(self.starts, piece, [self.field]))
        return values.reshape(len(steps), -1)


class Whole(Screened):
    """A map must vary, and have the sites that other members have. Those that all lack may be the sea."""

    def __init__(self, inner: Source, field: ForecastField, starts: Sequence[int], refuses_gaps: bool) -> None:
        super().__init__(inner, field, starts)
        self.refuses_gaps = refuses_gaps

    def screen(self, maps: np.ndarray, batch: Batch) -> None:
        # A few packed values can be equal by chance, and a length can be a depth of no snow.
        if must_vary(self) and len(self.sites) >= FEWEST_SITES:
            refuse_flat(batch, are_flat(maps) & (np.fmax.reduce(maps, axis=-1) != 0))
        if (is_gap := np.isnan(maps)).any():
            is_partial = (is_gap & ~is_gap.all(axis=1, keepdims=True)).any(axis=-1) & ~is_gap.all(axis=-1)
            if self.refuses_gaps:
                batch.refuse(is_partial, "lacks values at sites that other members have", also=OR_SKIP)
            maps[is_partial] = np.nan


class Covering(Screened):
    """An area's mean needs the area."""

    def __init__(self, inner: Source, field: ForecastField, starts: Sequence[int], weights: np.ndarray) -> None:
        super().__init__(inner, field, starts)
        self.weights = weights / weights.sum()

    def screen(self, maps: np.ndarray, batch: Batch) -> None:
        if 0 < (cover := ~np.isnan(maps).all(axis=(0, 1, 2)) @ self.weights) < LEAST_COVER:
            raise StudyError(
                f"it covers {cover:.0%} of the area whose mean the events are of; widen its area, or narrow theirs"
            )


class Plausible(Screened):
    """It must be on the steps and in the units of the observed field."""

    def __init__(self, inner: Source, field: ForecastField, starts: Sequence[int], observed: Range) -> None:
        super().__init__(inner, field, starts)
        self.observed = observed

    def screen(self, maps: np.ndarray, batch: Batch) -> None:
        if (is_beyond := self.observed.excludes(maps)).any():
            value, (low, high) = f"{maps[is_beyond][0]:.4g} {self.meta.units}".strip(), self.observed
            batch.refuse(is_beyond.any(axis=-1), f"has {value}, where {low:.4g} to {high:.4g} was observed", CHECK)
