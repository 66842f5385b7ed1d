"""Count events in each pattern, say how sure the counts are, and score the patterns on unseen years."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from etesian.analysis.events.result import Events
from etesian.analysis.links.change import change_table
from etesian.analysis.links.direct import DirectScorer, date_credit
from etesian.analysis.links.impacts import episode_patterns, impacts
from etesian.analysis.links.onset import Onsets, onset_maps, onset_table
from etesian.analysis.links.pairing import Pairing, Weights
from etesian.analysis.links.probabilities import chances_dataset, monthly_chances, odds_dataset, reliability_table
from etesian.analysis.links.result import Link
from etesian.analysis.links.separation import separation_table
from etesian.analysis.links.series import series_tables
from etesian.analysis.links.tables import by_lag, by_stratum, main_table
from etesian.analysis.links.tally import SiteMaps, tally
from etesian.analysis.patterns.result import Patterns
from etesian.analysis.regions.result import Regions
from etesian.analysis.result import Tables
from etesian.config.links import LinksNode
from etesian.data.field import Field
from etesian.data.labelled import long_table, on_sites
from etesian.data.sites import Sites
from etesian.data.times import pace_text
from etesian.errors import StudyError
from etesian.methods.statistics.contingency import Counts, ratio
from etesian.methods.statistics.judging import above_noise, with_verdicts
from etesian.methods.statistics.skill import CLIMATOLOGY, FORECAST, skill_of
from etesian.methods.statistics.verdicts import coded

log = logging.getLogger(__name__)
ALL = -1
"""The place of the region `all`."""


def region_weights(settings: Any, regions: Regions | None, sites: Sites) -> Weights:
    if regions is None:
        return Weights(["all"], sites.area[:, None])
    if not regions.are_of(sites):
        raise StudyError(
            f"regions '{settings.regions}' group other sites than those of the events; build both on one field"
        )
    inside = np.column_stack([regions.membership(sites), np.ones(len(sites))])
    return Weights([*regions.names, "all"], inside * sites.area[:, None])


@dataclass(frozen=True)
class Sweep:
    best: str
    table: pd.DataFrame
    errors: np.ndarray
    """Those of choosing anew without each scored year."""


def _sweep(pairs: Mapping[str, Pairing]) -> Sweep:
    nested = [pair.nested_errors() for pair in pairs.values()]
    by_candidate = np.array([own.errors for own in nested])
    value, low, high = np.array([skill_of(errors) for errors in by_candidate])[..., ALL].T
    best = int(by_candidate[..., FORECAST, ALL].sum(axis=1).argmin())
    choices = np.argmin([own.elsewhere[:, ALL] for own in nested], axis=0)
    table = pd.DataFrame(
        {
            "patterns": list(pairs),
            "classes": [pair.count for pair in pairs.values()],
            "brier_skill": value,
            "skill_low": low,
            "skill_high": high,
            "folds_won": np.bincount(choices, minlength=len(pairs)),
            "chosen": np.arange(len(pairs)) == best,
        }
    )
    table = table.sort_values("classes", kind="stable", ignore_index=True)
    return Sweep(list(pairs)[best], table, by_candidate[choices, np.arange(len(choices))])


def _maps(pair: Pairing, found: SiteMaps) -> xr.Dataset:
    maps = {"rate": found.rate, "events": found.events, **with_verdicts(found.judged)}
    maps["verdict"], legend = coded(maps["verdict"])
    maps = {key: np.where(np.isnan(found.events), np.nan, values) for key, values in maps.items()}
    dataset = pair.patterns.legend().assign({key: on_sites(maps[key], pair.record.sites, ["pattern"]) for key in maps})
    dataset["verdict"].attrs |= legend
    return dataset


def _skill(pair: Pairing, errors: np.ndarray, soft_errors: np.ndarray | None = None) -> Tables:
    names, hard = pair.weights.names, skill_of(errors)
    table = {"region": names, "brier_skill": hard.value, "skill_low": hard.low, "skill_high": hard.high}
    if soft_errors is not None and len(soft_errors):
        soft = skill_of(soft_errors)
        table |= {"brier_skill_soft": soft.value, "soft_low": soft.low, "soft_high": soft.high}
    scores = {"squared_error": errors[:, FORECAST], "climatology_squared_error": errors[:, CLIMATOLOGY]}
    return {
        "skill": pd.DataFrame(table).assign(
            years=len(pair.calendar.years), steps=len(pair.times), verdict=above_noise(hard.low, 0)
        ),
        "folds": long_table({"year": pair.calendar.years, "region": names}, **scores),
    }


def _steps(pair: Pairing, regional: Counts) -> pd.DataFrame:
    share = ratio(regional.events, regional.observed)[:, ALL]
    return pd.DataFrame({"time": pair.times.text(), "pattern": pair.labels + 1, "event_share": share})


def link(
    settings: LinksNode,
    candidates: Mapping[str, Patterns],
    events: Events,
    regions: Regions | None = None,
    given: Events | None = None,
    onset: Mapping[str, Field] | None = None,
) -> Link:
    record = events.record
    weights = region_weights(settings, regions, record.sites)
    pairs = {name: Pairing(settings, candidates[name].classification, record, weights) for name in sorted(candidates)}
    sweep = None if settings.patterns in pairs else _sweep(pairs)
    chosen = sweep.best if sweep else settings.patterns
    pair = pairs[chosen]
    if pair.patterns.attrs.get("steps_seen_in_training"):
        raise StudyError(
            f"'{chosen}' was fitted to the events of these very steps; link the fitted patterns, or set start"
        )
    direct = DirectScorer.of(candidates[chosen], events, pair)
    found = tally(pair, direct)
    if direct:
        credit = date_credit(found.direct_errors)
        found = replace(
            found,
            errors=found.errors + credit,
            soft_errors=found.soft_errors + credit,
            direct_errors=found.direct_errors + credit,
        )
    if not found.counted.counts.observed.any():
        raise StudyError(
            f"'{settings.events}' has no value on the steps of '{chosen}', {pair.times.span()}; check its field"
        )
    if len(pair.calendar.years) < 2:
        log.warning("the record has a single season, so nothing is tested or scored")

    chances = chances_dataset(pair, found)
    table, onsets = main_table(pair, found.counted), Onsets.of(settings, pair, events)
    tables = {
        "table": table,
        "episodes": episode_patterns(pair.patterns, events),
        "impacts": impacts(pair, events, table.episodes.to_numpy().reshape(pair.count, -1)),
        "onset": onset_table(onsets, pair),
        **(_skill(pair, sweep.errors) if sweep else _skill(pair, found.errors, found.soft_errors)),
        "steps": _steps(pair, found.counted.counts),
        "probabilities": monthly_chances(pair, chances),
        "reliability": reliability_table(pair, found.forecasts),
        "separation": separation_table(settings, pair, found.counted.counts),
        **change_table(settings, pair),
    }
    if direct:
        value, low, high = skill_of(found.direct_errors[0])
        tables["skill"] = tables["skill"].assign(
            brier_skill_direct=value,
            direct_low=low,
            direct_high=high,
            date_credit=ratio(credit[:, FORECAST].sum(axis=0), found.errors[:, CLIMATOLOGY].sum(axis=0)),
        )
        if len(direct.lacking) > 2:
            tables["without"] = direct.without_each_field(found.direct_errors, weights.names)
    if sweep:
        tables["sweep"] = sweep.table
    if len(record.sites) == 1:
        tables |= series_tables(settings, pair.patterns, events)
    if settings.lags:
        tables["lags"] = by_lag(settings, pair)
    if settings.months or settings.by or given:
        tables["strata"] = by_stratum(settings, pair, given)
    attrs = {
        "patterns": chosen,
        "settings": settings.model_dump_json(),
        "period": pair.times.in_words(),
        "step": pace_text(pair.times.pace),
        "calendar": record.times.calendar,
        "years": len(pair.calendar.years),
        "left_out": "years" if np.array_equal(pair.blocks, pair.calendar.fold) else "single months",
        "baseline": pair.calendar.in_words(),
        "events": events.settings.in_words(),
    }
    datasets = {
        "maps": _maps(pair, found.site_maps()).assign_attrs(attrs),
        "chances": chances,
        "odds": odds_dataset(pair, found),
    }
    if onset:
        datasets["onset"] = onset_maps(settings, onsets, events, onset)
    return Link(settings, tables, datasets)
