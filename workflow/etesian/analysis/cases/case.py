"""One event: its pattern, what led up to it, how rare it was, and what its analogues bring now and then."""

import logging
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from etesian.analysis.cases.every_step import every_step
from etesian.analysis.cases.rarity import episode_of, reach_of
from etesian.analysis.cases.search import OWN_SEASON_DAYS, Analogues, Search
from etesian.analysis.cases.weather import LEAD_UP_DAYS, Weather
from etesian.analysis.composites import coordinate_suffixes
from etesian.analysis.events.result import Events
from etesian.analysis.features.result import Features
from etesian.analysis.patterns.result import Patterns, fields_behind
from etesian.analysis.result import Result
from etesian.config.base import Period
from etesian.config.cases import CasesNode
from etesian.data.field import Field
from etesian.data.labelled import on_sites, one_row
from etesian.data.times import DAY, HOUR, Times
from etesian.errors import StudyError, naming
from etesian.methods.statistics.contingency import ratio
from etesian.methods.statistics.judging import beside_zero, on_analogues
from etesian.methods.statistics.significance import false_discovery_rate
from etesian.methods.statistics.two_samples import Contrast, Uncertain
from etesian.methods.statistics.verdicts import Verdict

log = logging.getLogger(__name__)
LISTED_DAYS = 7
"""Before the case."""
CLOSE_SHARE = 0.05
"""Of the season's spans, these count as like the case."""
_ENDINGS = ("", "_usual", "_lead_up", "_rarity", "_analogues", "_difference", "_q")


def _names(patterns: Patterns | None, times: Times) -> dict[str, Any]:
    """The columns that give these steps' patterns."""
    if patterns is None:
        return {}
    found = patterns.classification
    step = found.times.containing(times)
    numbers = pd.Series(found.labels[step] + 1, dtype="Int64").where(step >= 0)
    return {"pattern": numbers, "name": np.where(step >= 0, np.array(found.names)[found.labels[step]], "")}


def _analogues_table(
    search: Search, periods: Sequence[Analogues], weather: Mapping[str, Weather], patterns: Patterns | None
) -> pd.DataFrame:
    steps, counts = np.concatenate([found.steps for found in periods]), [len(found.chosen) for found in periods]
    columns = {
        "period": np.repeat([found.label for found in periods], counts),
        "rank": np.concatenate([np.arange(count) + 1 for count in counts]),
        "time": search.times.text_at(steps),
        "distance": np.concatenate([found.distance[found.chosen] for found in periods]),
        "correlation": search.correlation(steps),
        **_names(patterns, search.times[steps]),
    }
    return pd.DataFrame(columns | {f"{name}_mean": own.of_analogues for name, own in weather.items()})


def _likeness(search: Search, periods: Sequence[Analogues]) -> dict[str, list[Uncertain]]:
    """As shares of each period's spans, so that a longer period is not the better for its length."""
    limit = np.quantile(np.concatenate([found.distance for found in periods]), CLOSE_SHARE)
    years, found = search.times.season_years(), dict[str, list[Uncertain]](frequency=[], distance=[])
    for period in periods:
        order = np.argsort(period.distance)
        distance, own_years = period.distance[order], years[period.candidates[order]]

        def closest(used: np.ndarray, distance: np.ndarray = distance) -> np.ndarray:
            weight = (CLOSE_SHARE * used.sum() - np.arange(used.sum())).clip(0, 1)
            return ratio(distance[used] @ weight, weight.sum())

        found["frequency"].append(Uncertain.mean(1.0 * (distance <= limit), own_years))
        found["distance"].append(Uncertain.of(closest, own_years))
    return found


def _change_table(search: Search, periods: Sequence[Analogues], weather: Mapping[str, Weather]) -> pd.DataFrame:
    quantities = [("mean", name, own.field.meta.units, own.area_means()) for name, own in weather.items()]
    quantities += [(quantity, "", "", pair) for quantity, pair in _likeness(search, periods).items()]
    rows = []
    for quantity, name, units, (first, second) in quantities:
        change, p = Contrast.of(first, second)
        numbers = map(float, (first.value, second.value, *change, p))
        rows.append((quantity, name, *numbers, beside_zero(change).item(), units))
    return pd.DataFrame(
        rows, columns=["quantity", "field", "first", "second", "change", "low", "high", "p", "verdict", "units"]
    )


def _weather_table(weather: Mapping[str, Weather]) -> pd.DataFrame:
    def row(name: str, own: Weather) -> dict[str, Any]:
        season, analogues = (values[~np.isnan(values)] for values in (own.season, own.of_analogues))
        if len(analogues) < len(own.of_analogues):
            log.warning(
                f"'{name}' has only {len(analogues)} of the {len(own.of_analogues)} analogues, and its means are of "
                f"those; it covers {own.field.times.in_words()}"
            )
        return {
            "field": name,
            "case": own.case,
            "usual": own.usual,
            "analogues": ratio(analogues.sum(), np.array(len(analogues))),
            "rarity": np.nan if np.isnan(own.case) else np.mean(season < own.case),
            "units": own.field.meta.units,
            "analogues_used": len(analogues),
        }

    return pd.DataFrame([row(*item) for item in weather.items()]).astype({"analogues": float})


def _maps(
    weather: Mapping[str, Weather], periods: Sequence[Analogues], footprint: Any, events: Events | None
) -> xr.Dataset:
    sites = {name: own.field.sites for name, own in weather.items()}
    taken = {"period", "lag", "footprint", *(name + ending for name in weather for ending in _ENDINGS[1:])}
    if clash := taken & set(weather):
        raise StudyError(f"the field name '{clash.pop()}' is taken in maps.nc; rename the field")
    suffixes, maps = coordinate_suffixes(sites | ({"footprint": events.record.sites} if events else {})), {}
    for name, own in weather.items():
        means, units = own.maps(), {"units": own.field.meta.units}
        parts: list[tuple[np.ndarray, list[str], dict]] = [
            (own.sites.case, [], units),
            (own.sites.usual, [], units),
            (own.sites.lead_up, ["lag"], units),
            (own.sites.rarity, [], {}),
            (means, ["period"], units),
        ]
        if len(periods) > 1:
            parts += [(means[1] - means[0], [], units), (false_discovery_rate(own.sites.p), [], {})]
        for ending, (values, dims, attrs) in zip(_ENDINGS, parts, strict=False):
            maps[name + ending] = on_sites(values.astype(np.float32), sites[name], dims, suffixes[name], **attrs)
    if events:
        maps["footprint"] = on_sites(footprint.astype(np.float32), events.record.sites, [], suffixes["footprint"])
    coords = {
        "period": [found.label for found in periods],
        "lag": ("lag", list(LEAD_UP_DAYS), {"long_name": "days from the case"}),
    }
    return xr.Dataset(maps, coords, {"fields": " ".join(weather)})


def _account(settings: CasesNode, periods: Sequence[Analogues]) -> str:
    when = settings.date if settings.end in (None, settings.date) else f"{settings.date} to {settings.end}"
    counts = " and ".join(f"{len(found.chosen)} in {found.label}" for found in periods)
    text = (
        f"The analogues of {when} (Yiou et al. 2017) are the spans nearest to it in ‘{settings.features}’, {counts}. "
        f"They lie within {settings.window} of its time of year, {OWN_SEASON_DAYS} days or more from it, and "
        f"{settings.separation} or more from each other."
    )
    return text + " The periods were compared by Welch's test, with a jackknife over years." * (len(periods) > 1)


def _one_case(
    settings: CasesNode,
    features: Features,
    fields: Mapping[str, Field],
    patterns: Patterns | None,
    events: Events | None,
) -> Result:
    search = Search(settings, features)
    times, periods = search.times, search.within(settings.periods or [Period()])
    if len(periods) > 1 and len(np.intersect1d(periods[0].candidates, periods[1].candidates)):
        raise StudyError("the two periods overlap; let the second start after the first ends")
    weather = {}
    for name, field in fields.items():
        with naming(f"field '{name}'"):
            weather[name] = Weather(field, search, periods)
    since = times.seconds - times.seconds[search.own[0]]
    listed = np.flatnonzero((since >= -LISTED_DAYS * DAY) & (since <= since[search.own[-1]]))
    text, names = np.array(times.text()), _names(patterns, times[listed])
    lead_up = pd.DataFrame({"time": text[listed], "lag": since[listed] / HOUR, **names})
    case: dict[str, Any] = {"start": text[search.own[0]], "end": text[search.own[-1]]}
    if len(own := lead_up.tail(search.length).dropna()) and patterns:
        case |= {"pattern": own.pattern.mode()[0], "name": own.name[own.pattern == own.pattern.mode()[0]].iloc[0]}
        case["patterns"] = " > ".join(name for name, _ in groupby(own.name))
    reach = reach_of(events, search, listed) if events else None
    if events and reach:
        lead_up["event_share"], is_known = reach.shares, ~np.isnan(reach.footprint)
        area = events.record.sites.area
        case |= {"extent": float(ratio(area @ (reach.footprint > 0), area @ is_known)), **episode_of(events, search)}
    case["better_matched"] = max(map(search.better_matched, periods))
    case["verdict"] = on_analogues(case["better_matched"]).item()
    if case["verdict"] == Verdict.UNMATCHED:
        log.warning(
            f"the case has no good analogue: {case['better_matched']:.0%} of its season's spans have closer ones"
        )
    tables = {
        "case": one_row(case),
        "analogues": _analogues_table(search, periods, weather, patterns),
        "lead_up": lead_up,
        "weather": _weather_table(weather),
    }
    if len(periods) > 1:
        tables["change"] = _change_table(search, periods, weather)
    maps = _maps(weather, periods, reach and reach.footprint, events)
    return Result(
        settings, tables, {"maps": maps.assign_attrs(account=_account(settings, periods), calendar=times.calendar)}
    )


def study_case(
    settings: CasesNode,
    features: Features,
    fields: Mapping[str, Field],
    patterns: Patterns | None = None,
    events: Events | None = None,
) -> Result:
    """The events' field comes first, then the further ones, and last those of the features."""
    described = features.described.fields
    own = {name: fields[name] for name in settings.fields or []}
    if events and events.settings.field:
        own = {events.settings.field: fields.get(events.settings.field) or events.source} | own
    behind = fields if set(described) <= set(fields) else fields_behind(features)
    circulation = {name: behind[name] for name in described if name in behind}
    if not settings.date:
        return every_step(settings, features, own or circulation)
    return _one_case(settings, features, own | circulation, patterns, events)
