"""A field's weather in a case, before it, in its season, and in its analogues."""

from collections.abc import Iterator, Sequence
from functools import partial, reduce
from operator import add
from typing import NamedTuple

import numpy as np
from scipy import sparse

from etesian.analysis.cases.search import Analogues, Search
from etesian.data.blocks import map_blocks
from etesian.data.field import Field
from etesian.data.meeting import meeting
from etesian.data.times import DAY, Times
from etesian.errors import StudyError
from etesian.methods.numerics.nearest import group_sums
from etesian.methods.statistics.contingency import ratio
from etesian.methods.statistics.overlaps import Overlaps
from etesian.methods.statistics.two_samples import Contrast, Uncertain

LEAD_UP_DAYS = (-4, -2)
LEAST_COVER = 0.5
"""Of a span's steps, for its mean."""


def span_weights(spans: np.ndarray, times: Times, field: Times) -> sparse.csr_array:
    """Spans × the field's steps, from spans × the steps of `times`, where -1 is none."""
    own, theirs = meeting(times, field)
    meets = sparse.csr_array((np.ones(len(own)), (own, theirs)), (len(times), len(field)))
    row, _ = inside = np.nonzero(spans >= 0)
    return sparse.csr_array((np.ones(len(row)), (row, spans[inside])), (len(spans), len(times))) @ meets


def span_means(weights: sparse.csr_array, values: np.ndarray) -> np.ndarray:
    seen = weights @ ~np.isnan(values)
    return ratio(weights @ np.nan_to_num(values), np.where(seen >= LEAST_COVER * weights.sum(axis=1)[:, None], seen, 0))


def year_effects(blocks: Sequence[Overlaps]) -> np.ndarray:
    if not (overlaps := reduce(add, blocks)).is_joined:
        raise StudyError("its early and its late sites share no year, so no change can be measured; narrow its period")
    return overlaps.effects()


class SiteWeather(NamedTuple):
    """Sites run along the last axis."""

    case: np.ndarray
    usual: np.ndarray
    lead_up: np.ndarray
    rarity: np.ndarray
    """The share of the season's other spans that lie below the case."""
    analogues: np.ndarray
    """Each period's in turn."""
    p: np.ndarray


class Weather:
    def __init__(self, field: Field, search: Search, periods: Sequence[Analogues]) -> None:
        if field.meta.circular:
            raise StudyError("directions have no mean to compare; take the wind's components")
        times, self.field = search.times, field
        self.years = [times.season_years()[found.steps] for found in periods]
        wanted = times.seconds[search.own[0]] // DAY + np.array(LEAD_UP_DAYS)
        before = [np.flatnonzero(times.seconds // DAY == day) for day in wanted]
        longest = max(1, *map(len, before))
        days = np.array([np.pad(own, (0, longest - len(own)), constant_values=-1) for own in before])
        spans = span_weights(search.spans(np.append(search.own[0], search.candidates)), times, field.times)
        weights = sparse.vstack([spans, span_weights(days, times, field.times)], "csr")
        if not len(steps := np.unique(weights.indices)):
            raise StudyError(f"it covers {field.times.in_words()}, and none of the case's season")
        weights = weights[:, steps]
        chosen = np.searchsorted(search.candidates, np.concatenate([found.steps for found in periods]))

        _, year = np.unique(times.season_years()[search.candidates], return_inverse=True)

        def block(effects: np.ndarray, columns: slice) -> tuple[SiteWeather, np.ndarray, Overlaps, bool]:
            means = span_means(weights, field.read(steps, columns))
            case, season, lead_up = means[0], means[1 : -len(days)], means[-len(days) :]
            known, area = ~np.isnan(season), field.sites.area[columns]
            usual = ratio(np.nansum(season, axis=0) - effects[year] @ known, known.sum(axis=0))
            sums, counts = (group_sums(part, year, len(effects)) for part in (np.nan_to_num(season), known))
            overlaps = Overlaps.of(sums, counts, area)
            rarity = np.where(np.isnan(case), np.nan, ratio((season < case).sum(axis=0), known.sum(axis=0)))
            p = Contrast.of(*self._means(season[chosen])).p if len(periods) > 1 else np.full(len(case), np.nan)
            departures = means[: -len(days)] - usual
            sums = np.array([np.nan_to_num(departures) @ area, ~np.isnan(departures) @ area])
            has_gaps = bool((known.any(axis=0) & ~known.all(axis=0)).any())
            return SiteWeather(case, usual, lead_up - usual, rarity, season[chosen], p), sums, overlaps, has_gaps

        def passed(effects: np.ndarray) -> Iterator[tuple]:
            blocks = field.column_blocks(2**22 // max(weights.shape))
            return zip(*map_blocks(partial(block, effects), blocks, each_thread=2), strict=True)

        parts, sums, overlaps, has_gaps = passed(np.zeros(year.max() + 1))
        if any(has_gaps):
            # Unless periods are compared, sites that share no year can each keep the level of their own time.
            parts, sums, *_ = passed(year_effects(overlaps) if len(periods) > 1 else reduce(add, overlaps).effects())
        self.sites = SiteWeather(*(np.concatenate(own, axis=-1) for own in zip(*parts, strict=True)))
        (total, weight), area = np.sum(sums, axis=0), field.sites.area * ~np.isnan(self.sites.usual)
        # Through departures, so that a cold station which opens does not cool the mean.
        self.usual = float(ratio(np.nansum(area * self.sites.usual), area.sum()))
        means = self.usual + ratio(total, weight)
        self.case, self.season, self.of_analogues = means[0], means[1:], means[1:][chosen]
        """Area means."""
        for found, own in zip(periods, self._by_period(self.of_analogues), strict=True):
            if len(periods) > 1 and np.isnan(own).mean() > 1 - LEAST_COVER:
                raise StudyError(
                    f"it lacks {np.isnan(own).sum()} of the {len(own)} analogues in {found.label}, and covers "
                    f"{field.times.in_words()}; choose periods that it has"
                )

    def _by_period(self, values: np.ndarray) -> list[np.ndarray]:
        return np.split(values, np.cumsum([len(own) for own in self.years])[:-1])

    def _means(self, values: np.ndarray) -> list[Uncertain]:
        """For each period, from the rows of all."""
        return [Uncertain.mean(*pair) for pair in zip(self._by_period(values), self.years, strict=True)]

    def area_means(self) -> list[Uncertain]:
        return self._means(self.of_analogues)

    def maps(self) -> np.ndarray:
        """Periods × sites."""
        periods = self._by_period(self.sites.analogues)
        return np.array([ratio(np.nansum(own, axis=0), (~np.isnan(own)).sum(axis=0)) for own in periods])
