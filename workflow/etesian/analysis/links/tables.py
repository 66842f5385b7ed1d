"""A link's main table: for the whole record, for parts of it, and at lags."""

import logging
from collections.abc import Mapping

import numpy as np
import pandas as pd

from etesian.analysis.events.result import Events
from etesian.analysis.links.pairing import Pairing
from etesian.analysis.links.tally import Counted, counted
from etesian.config.base import seconds
from etesian.config.links import LinksNode
from etesian.config.seasons import season_name
from etesian.data.labelled import long_table
from etesian.data.meeting import Alignment
from etesian.data.times import HOUR, MONTH, SEASONS, Times, in_season_order, pace_text
from etesian.errors import StudyError, naming
from etesian.methods.statistics.contingency import link_table, ratio
from etesian.methods.statistics.judging import Judged, with_verdicts

log = logging.getLogger(__name__)


def _judged(pair: Pairing, found: Counted) -> Judged:
    return pair.judged(found.evidence, found.counts.events > 0)


def _stacked(each: list[Judged]) -> dict[str, np.ndarray]:
    """False discoveries are controlled over all of them."""
    return with_verdicts(Judged(*map(np.array, zip(*each, strict=True))))


def strata_table(strata: Mapping[str, tuple[Pairing, Counted]]) -> pd.DataFrame:
    each = []
    for pair, found in strata.values():
        columns = link_table(found.counts, pair.labels, pair.count, found.weight)
        correlation = columns.pop("correlation")
        each.append(columns | {"mean": ratio(found.value_sums, found.value_counts), "correlation": correlation})
    verdicts = _stacked([_judged(*stratum) for stratum in strata.values()])
    columns = {key: np.array([one[key] for one in each]) for key in each[0]}
    table = long_table({"stratum": list(strata), **pair.axes}, **columns, **verdicts)
    return table.assign(name=np.array(pair.patterns.names)[table.pattern - 1])


def main_table(pair: Pairing, found: Counted) -> pd.DataFrame:
    return strata_table({"all": (pair, found)}).drop(columns="stratum")


def _seasons(settings: LinksNode, times: Times) -> dict[str, np.ndarray]:
    """Each marks its steps. A season that lacks months is named by those that it has."""
    is_chosen = np.isin(times.month, settings.months or range(1, 13))
    if not is_chosen.any():
        raise StudyError(f"months leaves nothing of the steps that are linked, {times.in_words()}; change it")
    if not (settings.by or settings.months):
        return {"": is_chosen}
    parts = (
        [is_chosen & (times.month % 12 // 3 == season) for season in range(len(SEASONS))]
        if settings.by
        else [is_chosen]
    )
    return {season_name(in_season_order(times.month[part]).tolist()): part for part in parts if part.any()}


def _conditions(name: str, given: Events, pair: Pairing) -> dict[str, np.ndarray]:
    """A step on which the condition is unknown belongs to neither."""
    record, classified = given.record, pair.patterns.times
    if len(record.sites) > 1:
        raise StudyError(f"'{name}' must be events of a single series; give them area_mean: true, or take their extent")
    meeting = Alignment.of(classified, record.times)
    met = record.blocks[0].on_steps(meeting.target, meeting.length).at(meeting.rows)
    is_known, holds = np.zeros((2, len(classified)), bool)
    is_known[meeting.steps], holds[meeting.steps] = met.observed[:, 0], met.events[:, 0] > 0
    if not is_known[pair.steps].any():
        raise StudyError(f"'{name}' have no value in {pair.times.span()}; choose a record that overlaps")
    if unknown := int((~is_known[pair.steps]).sum()):
        log.warning(f"'{name}' is unknown on {unknown} of {len(pair.steps)} steps, which are in no stratum")
    return {name: holds[pair.steps], f"not {name}": (is_known & ~holds)[pair.steps]}


def by_stratum(settings: LinksNode, pair: Pairing, given: Events | None) -> pd.DataFrame:
    """Each stratum has its own baseline, so its lifts are against what is usual there."""
    with naming("given"):
        conditions = _conditions(str(settings.given), given, pair) if given else {"": np.ones(len(pair.steps), bool)}
    strata = {}
    for season, in_season in _seasons(settings, pair.times).items():
        for condition, holds in conditions.items():
            name = ", ".join(filter(None, [season, condition]))
            if (in_season & holds).any():
                part = Pairing(settings, pair.patterns, pair.record, pair.weights, keep=in_season & holds)
                strata[name] = part, counted(part)
            else:
                log.warning(f"no step lies in the stratum '{name}'")
    if not strata:
        raise StudyError(f"'{settings.given}' have no value in the chosen months; change months")
    return strata_table(strata)


def in_steps(lag: int | str, times: Times) -> int:
    if isinstance(lag, int):
        return lag
    steps, rest = divmod(seconds(lag), times.pace)
    if rest or (steps and times.pace >= MONTH):
        raise StudyError(
            f"lags: {lag} is no whole number of the patterns' steps, which come {pace_text(times.pace)}; "
            "round it, or write the number of steps"
        )
    return steps


def by_lag(settings: LinksNode, pair: Pairing) -> pd.DataFrame:
    times = pair.patterns.times
    lags = sorted({0, *(in_steps(lag, times) for lag in settings.lags)})
    pairs = (Pairing(settings, pair.patterns, pair.record, pair.weights, lag) for lag in lags)
    table = long_table({"lag": lags, **pair.axes}, **_stacked([_judged(one, counted(one)) for one in pairs]))
    return table.assign(lag_hours=table.lag * times.pace / HOUR if times.pace < MONTH else np.nan)
