"""An outlook: from the forecasts' members to the chances of patterns and events."""

import json
import logging
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from etesian.analysis.events.result import Events
from etesian.analysis.outlooks.batches import with_lagged
from etesian.analysis.outlooks.bias import Bias
from etesian.analysis.outlooks.cases import CaseArrays, Cases
from etesian.analysis.outlooks.extents import Extent, shortfalls
from etesian.analysis.outlooks.fits import Fits, climatology_of
from etesian.analysis.outlooks.labelling import Labelled, Labeller, with_earlier_members
from etesian.analysis.outlooks.likeness import refuse_other_events
from etesian.analysis.outlooks.sampling import Sampler
from etesian.analysis.outlooks.scores import verification, week_scores
from etesian.analysis.outlooks.sites import RegionalChances, SitePass, resampled_blocks
from etesian.analysis.outlooks.steps import Clock
from etesian.analysis.outlooks.target import Target, TargetShares
from etesian.analysis.outlooks.weeks import week_table
from etesian.analysis.patterns.result import Patterns
from etesian.analysis.regions.result import Regions
from etesian.analysis.result import Result, SavedModel, Tables
from etesian.analysis.running import Workspace
from etesian.config.base import seconds
from etesian.config.outlooks import OutlooksNode
from etesian.data.forecast import ForecastField, start_in_words
from etesian.data.times import HOUR, pace_text
from etesian.errors import StudyError
from etesian.methods.classify.models import numbered
from etesian.methods.statistics.contingency import ratio
from etesian.sources.forecasts.derived import shared_starts
from etesian.support.once import each_message_once

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Classified:
    batches: list[Labelled]
    clock: Clock
    tables: Tables
    cautions: list[str]
    """About the latest start."""


def _starts(settings: OutlooksNode, fields: Mapping[str, ForecastField]) -> np.ndarray:
    shared = shared_starts(fields)
    if lacking := len(np.unique(np.concatenate([field.starts.seconds for field in fields.values()]))) - len(shared):
        log.warning(f"{lacking} earlier starts are not in all of {list(fields)}, and are left out")
    return shared.seconds[shared.steps_within(settings)]


def _season_edges(sampler: Sampler, latest: Extent) -> list[str]:
    batch = latest.batch
    outside = batch.leads[~sampler.is_in_season(batch.stamps[batch.starts == latest.start][0])] / HOUR
    if not len(outside):
        return []
    leads = f"leads from {outside[0]:g} to {outside[-1]:g} h lie" if len(outside) > 1 else f"lead {outside[0]:g} h lies"
    return [f"The {leads} outside the training's season, where no chance can be given."]


def _classified(
    settings: OutlooksNode,
    patterns: Patterns,
    forecasts: Mapping[str, ForecastField],
    starts: np.ndarray,
    workspace: Workspace,
) -> Classified:
    settings.check_fitted(patterns.settings)
    settings.check_fields(patterns.fields)
    sampler, is_verified = Sampler(patterns, workspace, settings.gaps == "refuse"), bool(settings.observed)
    fields, hindcasts = (
        {trained: forecasts[name] for trained, name in own.items()} for own in (settings.fields, settings.hindcasts)
    )
    bias = Bias(sampler, hindcasts, is_verified or settings.hindcasts == settings.fields) if hindcasts else None
    lag = seconds(settings.lagged or "0s")
    needed = with_lagged(shared_starts(fields).seconds, starts, lag)
    batches: list[Labelled] = list(sampler.each(fields, needed, Labeller(sampler, bias, is_verified).labelled))
    extents = [extent for one in batches for extent in one.extents]
    cautions = shortfalls(extents, sampler.refuses_gaps, fields.values())
    if extents:
        cautions += _season_edges(sampler, max(extents, key=lambda one: one.start))
    if lag:
        batches = [one for one in with_earlier_members(batches, lag) if one.batch.starts[0] in starts]
    return Classified(batches, sampler.clock, {"bias": bias.table()} if bias and batches else {}, cautions)


def _events_table(passed: SitePass, regional: RegionalChances) -> pd.DataFrame:
    cases, sums = passed.cases, passed.sums
    probability = np.zeros((len(cases), len(passed.fits.weights.names)))
    for pattern, share in enumerate(cases.shares.T):
        probability += share[:, None] * regional.by_pattern[cases.step, pattern]
    columns = {"probability": probability, "climatology": regional.usual[cases.step]}
    if passed.target:
        columns["probability_target" if passed.has_patterns else "probability"] = ratio(*sums.target)
    if passed.observed:
        columns["observed"] = ratio(*sums.outcome)[cases.step]
    if unknown := int(np.isnan(columns["probability"][:, -1]).sum()):
        log.warning(
            f"{unknown} of {len(cases)} leads lie in months or hours without events to learn from, and get no chance"
        )
    return cases.rows("region", passed.fits.weights.names, **columns)


def _changes(cases: Cases, events: pd.DataFrame) -> Tables:
    """The latest start against the one before it, on the steps that both have."""
    if len(cases.starts) < 2:
        return {}
    before, now = (events[events.start == start].astype({"start": str, "time": str}) for start in cases.start_text[-2:])
    before = before[["start", "time", "region", "probability"]].rename(
        columns={"start": "previous", "probability": "before"}
    )
    table = now[["start", "lead", "time", "region", "probability"]].merge(before, on=["time", "region"])
    return {"changes": table.assign(change=table.probability - table.before)}


def _account(settings: OutlooksNode, cases: Cases, name: str) -> str:
    """For the methods text."""
    first, last = (start_in_words(start, cases.steps.calendar) for start in cases.starts[[0, -1]])
    starts = f"{len(cases.starts):,} starts from {first} to {last}" if len(cases.starts) > 1 else f"the start {first}"
    text = (
        f"The outlook ‘{name}’ takes {starts}, with up to {cases.all.members.max()} members and steps "
        f"{pace_text(cases.steps.step)}."
    )
    if settings.fields:
        text += (
            f" Each member was given the patterns of ‘{settings.fitted}’, and a chance is the mean over the members."
        )
    if settings.remove_bias:
        text += " The hindcasts' mean error in the features was first removed, by lead and time of year."
    if settings.target:
        text += f" The chance by ‘{settings.target}’ is the share of its members beyond the events' threshold."
    if settings.observed:
        text += (
            f" Chances were scored at each site against ‘{settings.observed}’ by the Brier score and the ROC "
            "(Jolliffe and "
            "Stephenson 2012), beside climatology and damped persistence, with fits that left the scored year out."
        )
    return text


def _legend(patterns: Patterns | None, **attrs: Any) -> xr.Dataset:
    """The patterns' names, and the composites of the fields that they classify."""
    if patterns is None:
        return xr.Dataset(attrs=attrs | {"fields": ""})
    legend, composites = patterns.classification.legend(), patterns.datasets.get("composites", xr.Dataset())
    shown = [name for name in patterns.fields if name in composites]
    maps = composites[[key for name in shown for key in (name, f"{name}_anomaly")]]
    return legend.merge(maps, compat="override", join="exact").assign_attrs(attrs, fields=" ".join(shown))


@each_message_once()
def outlook(
    settings: OutlooksNode,
    forecasts: Mapping[str, ForecastField],
    workspace: Workspace,
    link: Any = None,
    patterns: Patterns | None = None,
    observed: Events | None = None,
    regions: Regions | None = None,
    given: SavedModel | None = None,
) -> Result:
    if given:
        link, patterns = given.content if given.kind == "links" else None, given.patterns(settings.fitted)
    patterns = link.patterns if link else patterns
    if observed and patterns and not link:
        raise StudyError(f"{settings.model} holds patterns alone, and so no chances to verify; give that of a link")
    if observed and link:
        refuse_other_events(settings.fitted, link, observed)
    named = settings.fields.values() or [str(settings.target)]
    starts, lag = _starts(settings, {name: forecasts[name] for name in named}), seconds(settings.lagged or "0s")
    classified = _classified(settings, patterns, forecasts, starts, workspace) if patterns else None
    clock = classified.clock if classified else Clock(observed.record.times)  # type: ignore[union-attr]
    target = (
        Target(forecasts[settings.target], observed, clock, workspace, settings.gaps == "refuse")
        if settings.target and observed
        else None
    )
    if classified and patterns:
        parts = [CaseArrays.of_labels(one, patterns.classification.count) for one in classified.batches]
        is_southern = patterns.classification.attrs["latitude"] < 0
    else:
        assert target and observed
        parts, is_southern = target.own_cases(starts), np.nan_to_num(observed.record.sites.lat).mean() < 0
    cases = Cases(parts, clock, observed.record.times.pace if observed else 0)
    tables, datasets = {"starts": cases.starts_table(), **(classified.tables if classified else {})}, {}
    notes = [note for one in classified.batches for note in one.notes] if classified else []
    cautions = classified.cautions if classified else []
    if patterns:
        names = np.arange(patterns.classification.count) + 1
        tables["patterns"] = cases.rows("pattern", names, probability=cases.shares)
        if (shown := patterns.classification.names) != numbered(len(shown)):
            tables["patterns"]["name"] = pd.Categorical.from_codes(tables["patterns"].pattern - 1, pd.Index(shown))
    if link or target:
        refit = None
        if not link:
            link, refit = climatology_of(settings, observed, regions, is_southern)  # type: ignore[arg-type]
        shares = TargetShares(target, cases, lag) if target else None
        fits = Fits(settings.fitted, link, cases.steps, observed, refit)
        passed = SitePass(cases, fits, observed, shares, resampled_blocks(cases, is_southern), bool(patterns))
        chances, datasets["sites"] = _chances(passed, classified.batches if classified else [])
        tables, notes = tables | chances, notes + (shares.notes if shares else [])
        cautions = shares.cautions if shares and not classified else cautions
    notes = list(dict.fromkeys(notes))
    for text in notes:
        log.info(text)
    if left_out := len(starts) - len(cases.starts):
        log.warning(f"{left_out} of {len(starts)} starts have no values within the training's season, and are left out")
    events = (
        link.datasets["maps"].attrs["events"] if link and patterns else observed.settings.in_words() if observed else ""
    )
    datasets["legend"] = _legend(
        patterns,
        account=_account(settings, cases, workspace.name),
        events=events,
        cautions=json.dumps(cautions),
        notes=json.dumps(notes),
        credit=max(forecasts[name].credit for name in named),
        step=clock.step,
        calendar=clock.record.calendar,
        later_starts=int((starts > cases.starts[-1]).sum()),
        synthetic=int(bool(given and given.is_synthetic)),
    )
    return Result(settings, tables, datasets)


def _chances(passed: SitePass, batches: list[Labelled]) -> tuple[Tables, xr.Dataset]:
    regional, link = passed.regional(), passed.fits.link
    tables = {"events": (events := _events_table(passed, regional)), **_changes(passed.cases, events)}
    if passed.observed:
        skill = link.tables.get("skill", pd.DataFrame())
        tables |= verification(passed, skill.date_credit.to_numpy() if "date_credit" in skill else None)
    if (weeks := week_table(batches, passed, regional)) is not None:
        tables["weeks"] = weeks.drop(columns=["block", "weight"], errors="ignore")
        if passed.observed:
            tables["week_scores"] = week_scores(weeks)
            if tables["week_scores"].empty:
                log.warning("observed covers none of the forecasts' weeks, so these are not scored")
    return tables, passed.maps()
