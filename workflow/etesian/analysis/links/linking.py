"""Count events in each pattern, say how sure the counts are, and score the patterns on unseen years."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from etesian.analysis.events.result import Events
from etesian.analysis.links.pairing import Pairing, Tally, Weights
from etesian.analysis.links.result import Link
from etesian.analysis.links.series import series_tables
from etesian.analysis.patterns.result import Patterns
from etesian.analysis.regions.result import Regions
from etesian.analysis.result import Tables
from etesian.config.links import LinksNode
from etesian.data.labelled import long_table, on_sites
from etesian.data.sites import Sites
from etesian.data.times import DAY
from etesian.errors import StudyError
from etesian.methods.statistics import behaviour
from etesian.methods.statistics.contingency import Counts, link_table, ratio
from etesian.methods.statistics.significance import false_discovery_rate
from etesian.methods.statistics.skill import CLIMATOLOGY, FORECAST, nested_choices, skill_of

log = logging.getLogger(__name__)
ALL = -1
"""The place of the region `all`."""


def _weights(settings: LinksNode, regions: Regions | None, sites: Sites) -> Weights:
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
    nested = np.array([pair.nested_errors() for pair in pairs.values()])
    folds = np.arange(nested.shape[1])
    by_candidate = nested[:, folds, folds]
    value, low, high = np.array([skill_of(errors) for errors in by_candidate])[..., ALL].T
    best = int(by_candidate[..., FORECAST, ALL].sum(axis=1).argmin())
    choices = nested_choices(nested[..., FORECAST, ALL])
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
    return Sweep(list(pairs)[best], table, by_candidate[choices, folds])


def _main_table(pair: Pairing, tally: Tally) -> pd.DataFrame:
    columns, inference = link_table(tally.counts, pair.labels, pair.count, tally.weight), pair.inference(tally.counts)
    correlation = columns.pop("correlation")
    columns |= {"mean": ratio(tally.value_sums, tally.value_counts), "correlation": correlation, **inference}
    return long_table(pair.axes, **columns, q=false_discovery_rate(inference["p"]))


def _maps(pair: Pairing, tally: Tally) -> xr.Dataset:
    maps = tally.maps | {"q": np.array([false_discovery_rate(p) for p in tally.maps["p"]])}
    return pair.patterns.legend().assign({key: on_sites(maps[key], pair.record.sites, ["pattern"]) for key in maps})


def _skill(pair: Pairing, errors: np.ndarray, soft_errors: np.ndarray | None = None) -> Tables:
    names, hard = pair.weights.names, skill_of(errors)
    table = {"region": names, "brier_skill": hard.value, "skill_low": hard.low, "skill_high": hard.high}
    if soft_errors is not None:
        soft = skill_of(soft_errors)
        table |= {"brier_skill_soft": soft.value, "soft_low": soft.low, "soft_high": soft.high}
    scores = {"squared_error": errors[:, FORECAST], "climatology_squared_error": errors[:, CLIMATOLOGY]}
    return {
        "skill": pd.DataFrame(table).assign(years=len(pair.years), steps=len(pair.times)),
        "folds": long_table({"year": pair.years, "region": names}, **scores),
    }


def _steps(pair: Pairing, regional: Counts) -> pd.DataFrame:
    share = ratio(regional.events, regional.observed)[:, ALL]
    return pd.DataFrame({"time": pair.times.text(), "pattern": pair.labels + 1, "event_share": share})


def _probabilities(pair: Pairing, regional: Counts) -> pd.DataFrame:
    """The chance of an event at a site of each region, given the pattern and the month (and hour)."""
    weight = np.maximum(regional.observed.max(axis=0), 1e-30)
    _, first_steps = np.unique(pair.strata, return_index=True)
    by_pattern, by_stratum = regional.by(pair.honest, pair.count), regional.by(pair.strata, len(first_steps))
    departure = (by_pattern.events - by_pattern.expected) / (by_pattern.observed + pair.prior * weight)
    chance = (ratio(by_stratum.events, by_stratum.observed) + departure[:, None]).clip(0, 1)
    axes = {"pattern": pair.axes["pattern"], "step": first_steps, "region": pair.weights.names}
    table = long_table(axes, probability=chance)
    times = pair.times[table.pop("step").to_numpy()]
    if pair.times.step < DAY:
        table.insert(0, "hour", times.hour)
    table.insert(0, "month", times.month)
    return table


def _change(settings: LinksNode, pair: Pairing, regional: Counts) -> Tables:
    years = pair.years[pair.folds]
    if settings.change:
        before, after = (pair.times.within(period) for period in settings.change)
        if not (before.any() and after.any()):
            raise StudyError(f"a period of change lies outside {pair.times.span()}; move it")
    else:
        before, after = (np.isin(years, half) for half in np.array_split(behaviour.whole_years(years), 2))
        if not after.any():
            return {}
    sides = (behaviour.yearly_counts(regional, pair.honest, pair.count, years, side) for side in (before, after))
    change = behaviour.split_change(*sides)
    axes = {"region": pair.weights.names, "part": ["total", "frequency", "within"]}
    table = long_table(axes, change=change.value.T, low=change.low.T, high=change.high.T)
    return {"change": table.assign(before=pair.times[before].span(), after=pair.times[after].span())}


def _lags(settings: LinksNode, pair: Pairing) -> pd.DataFrame:
    lags = sorted({0, *settings.lags})
    lagged = (Pairing(settings, pair.patterns, pair.record, pair.weights, lag) for lag in lags)
    inferences = [one.inference(one.regional()) for one in lagged]
    columns = {key: np.array([inference[key] for inference in inferences]) for key in inferences[0]}
    return long_table({"lag": lags, **pair.axes}, **columns, q=false_discovery_rate(columns["p"]))


def link(settings: LinksNode, candidates: Mapping[str, Patterns], events: Events, regions: Regions | None) -> Link:
    record = events.record
    weights = _weights(settings, regions, record.sites)
    pairs = {name: Pairing(settings, candidates[name].classification, record, weights) for name in sorted(candidates)}
    sweep = None if settings.patterns in pairs else _sweep(pairs)
    chosen = sweep.best if sweep else settings.patterns
    pair = pairs[chosen]
    if pair.patterns.attrs.get("steps_seen_in_training"):
        raise StudyError(
            f"'{chosen}' was fitted to the events of these very steps; link the fitted patterns, or set start"
        )
    tally = pair.tally()
    if not tally.counts.observed.any():
        raise StudyError(
            f"'{settings.events}' has no value on the steps of '{chosen}', {pair.times.span()}; check its field"
        )
    if not pair.shuffle.possible:
        log.warning("the record has too few years to shuffle, so p and q are empty")

    tables = {
        "table": _main_table(pair, tally),
        **(_skill(pair, sweep.errors) if sweep else _skill(pair, tally.errors, tally.soft_errors)),
        "steps": _steps(pair, tally.counts),
        "probabilities": _probabilities(pair, tally.counts),
        **_change(settings, pair, tally.counts),
    }
    if sweep:
        tables["sweep"] = sweep.table
    if len(record.sites) == 1:
        tables |= series_tables(settings, pair.patterns, events)
    if settings.lags:
        tables["lags"] = _lags(settings, pair)
    attrs = {"patterns": chosen, "settings": settings.model_dump_json(), "calendar": record.times.calendar}
    return Link(settings, tables, {"maps": _maps(pair, tally).assign_attrs(attrs)})
