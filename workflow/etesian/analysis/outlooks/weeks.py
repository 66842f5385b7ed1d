"""The chance of at least one event in each week of a forecast."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from etesian.analysis.outlooks.cases import Cases, hours
from etesian.analysis.outlooks.labelling import Labelled
from etesian.analysis.outlooks.sites import RegionalChances, SitePass
from etesian.data.calendars import WEEK
from etesian.data.times import DAY
from etesian.methods.statistics.contingency import ratio
from etesian.methods.statistics.weeks import ANYWHERE, AT_A_SITE, USUAL, hazard, week_chance


class WeekCases(NamedTuple):
    start: np.ndarray
    week: np.ndarray
    lead: np.ndarray
    step: np.ndarray
    """Its first."""
    probability: np.ndarray
    climatology: np.ndarray
    anywhere: np.ndarray
    """These three are for each region."""


def _calibrated(chances: np.ndarray, steps_a_week: int, curve: np.ndarray) -> np.ndarray:
    """The steps run along the last axis but one. A week lies between its likeliest step and the sum of all."""
    chance = week_chance(steps_a_week * hazard(chances).mean(axis=-2), curve)
    return np.clip(chance, chances.max(axis=-2), steps_a_week * chances.mean(axis=-2))


def _weeks_of(one: Labelled, cases: Cases, regional: RegionalChances, curves: np.ndarray) -> list[WeekCases]:
    """A week begins with a start's first step, and needs one on each of its days. Each member is one possible week."""
    batch, has_label, found = one.batch, (one.labels >= 0).any(axis=1), []
    firsts, steps_a_week = has_label.argmax(axis=1), WEEK // cases.steps.step
    for first in np.unique(firsts):
        since = batch.leads - batch.leads[first]
        for week in range(since[-1] // WEEK + 1):
            leads = np.flatnonzero(since // WEEK == week)
            is_whole = (one.labels[..., leads] >= 0).all(axis=2) & (firsts == first)[:, None]
            if len(np.unique(since[leads] // DAY)) < 7 or not (rows := np.flatnonzero(is_whole.any(axis=1))).size:
                continue
            # Each of the record's steps has its own hour's chances, with the pattern of the nearest lead.
            offsets = np.arange(steps_a_week) * cases.steps.step
            nearest = leads[np.abs(since[leads] - since[leads[0]] - offsets[:, None]).argmin(axis=1)]
            own = np.searchsorted(cases.steps.seconds, batch.stamps[rows, leads[0], None] + offsets)
            own = own.clip(max=len(cases.steps) - 1)
            chances, curve = (
                regional.by_pattern[own[:, None], one.labels[rows][..., nearest]],
                curves[own[:, 0], :, None],
            )
            if one.doubt:
                otherwise = regional.by_pattern[own, one.doubt.otherwise][:, None]
                chances = chances + one.doubt.chance[rows][..., nearest, None] * (otherwise - chances)
            at_a_site = _calibrated(chances, steps_a_week, curve[:, AT_A_SITE])
            anywhere = np.maximum(
                at_a_site, week_chance(steps_a_week * hazard(chances).mean(axis=-2), curve[:, ANYWHERE])
            )
            probability, anywhere = (part.mean(axis=1, where=is_whole[rows, :, None]) for part in (at_a_site, anywhere))
            usual = _calibrated(regional.usual[own], steps_a_week, curve[:, USUAL, 0])
            numbers = (np.full(len(rows), number) for number in (week + 1, batch.leads[leads[0]]))
            found.append(WeekCases(batch.starts[rows], *numbers, own[:, 0], probability, usual, anywhere))  # type: ignore[call-arg]
    return found


def week_table(batches: list[Labelled], passed: SitePass, regional: RegionalChances) -> pd.DataFrame | None:
    """With `block` and `weight` for its scores. None if the forecasts or the link have too few weeks."""
    cases, fits = passed.cases, passed.fits
    curves = fits.chances.stored["week_curve"].values[fits.left_out[fits.fit]]
    if not (parts := [part for one in batches for part in _weeks_of(one, cases, regional, curves)]):
        return None
    weeks, regions = WeekCases(*map(np.concatenate, zip(*parts, strict=True))), fits.weights.names
    if np.isnan(weeks.probability).all():
        return None
    columns = {
        "start": cases.start_text[np.searchsorted(cases.starts, weeks.start)],
        "week": weeks.week,
        "lead": hours(weeks.lead),
        "time": cases.step_text[weeks.step],
    }
    table = pd.DataFrame({key: values.repeat(len(regions)) for key, values in columns.items()})
    table["region"] = np.tile(regions, len(weeks.week))
    table = table.assign(probability=weeks.probability.ravel(), climatology=weeks.climatology.ravel())
    table["anywhere"] = (weeks.anywhere if len(fits.sites) > 1 else weeks.probability).ravel()
    if passed.observed:
        by_step = np.zeros((2, len(cases.steps), len(regions)))
        by_step[:, passed.weeks.first] = passed.sums.weeks
        hit, weight = by_step[:, weeks.step]
        table = table.assign(observed=ratio(hit, weight).ravel(), weight=weight.ravel())
        table["block"] = passed.blocks[weeks.step].repeat(len(regions))
    return table.sort_values(["start", "week"], kind="stable", ignore_index=True)
