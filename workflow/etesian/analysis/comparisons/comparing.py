"""A comparison: of models that the study names one by one, or of all runs that its paths find."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd
import xarray as xr

from etesian.analysis.comparisons.models import BIAS_COLUMNS, Compared, Pair, Run, Sides, compared, used_steps
from etesian.analysis.comparisons.run import refuse_unfit_events
from etesian.analysis.comparisons.scenarios import Scenarios
from etesian.analysis.comparisons.targets import indicators, means
from etesian.analysis.events.result import Events
from etesian.analysis.patterns.anomalies import class_anomalies
from etesian.analysis.patterns.assignment import assigned
from etesian.analysis.patterns.result import Patterns
from etesian.analysis.result import Result, SavedModel
from etesian.config.comparisons import ComparisonsNode
from etesian.data.field import Field
from etesian.data.labelled import SiteValues, off_sites
from etesian.errors import StudyError
from etesian.sources.derived.mapped import regridded
from etesian.sources.derived.means import mean_series


def _named_models(
    settings: ComparisonsNode,
    patterns: Patterns,
    fields: Mapping[str, Field],
    target: Field | None,
    events: Events | None,
) -> Iterator[Compared]:
    if events and len(events.record.sites) > 1:
        raise StudyError(f"'{settings.events}' must be plain events of a single series; give them area_mean: true")
    reference, composites = patterns.classification, patterns.datasets.get("composites", xr.Dataset())
    for name, model in settings.models.items():
        circulation = {trained: fields[new] for trained, new in model.fields.items()}
        historical = {trained: fields[new] for trained, new in (model.historical or {}).items()}
        assignment = assigned(settings.assignment(name), patterns, circulation, historical)
        found = assignment.classification
        runs = Sides(*map(Run, (reference, found), used_steps(settings, [reference.times, found.times]), strict=True))
        quantities = {}
        if target and model.target:
            quantities["mean"] = means(target, fields[model.target])
            if events:
                quantities["event_rate"] = indicators(settings, events.settings, quantities["mean"], runs)
        sites = {key: off_sites(composites[key]).sites for key in circulation if key in composites}
        anomalies = {
            key: [SiteValues(class_anomalies(found, regridded(circulation[key], own))[0], own)]
            for key, own in sites.items()
        }
        result = compared(name, [Pair(runs, quantities)], patterns, anomalies)
        result.ranking.update(assignment.shifts)
        yield result


def compare(
    settings: ComparisonsNode,
    fields: Mapping[str, Field],
    runs: Mapping[str, xr.Dataset],
    patterns: Any = None,
    target: Field | None = None,
    events: Events | None = None,
    given: SavedModel | None = None,
) -> Result:
    """`fields` are those that the models name, and `runs` what the runs' jobs have kept."""
    patterns = given.patterns(str(settings.model)) if given else patterns
    if events:
        refuse_unfit_events(settings.events, events)
        target = events.source
    if settings.runs:
        scenarios = Scenarios(settings, patterns, runs, mean_series(target, target.sites.area) if target else None)
        tables, account, models = scenarios.tables(), scenarios.account(), list(scenarios.against_reference())
    else:
        tables, account, models = {}, "", list(_named_models(settings, patterns, fields, target, events))
    ranking = pd.DataFrame([model.ranking for model in models])
    ranking = ranking.sort_values("frequency_error", kind="stable", ignore_index=True)
    ranking.insert(0, "rank", ranking.index + 1)
    tables |= {
        "classes": pd.concat([model.classes for model in models], ignore_index=True),
        "bias": pd.DataFrame([row for model in models for row in model.bias], columns=BIAS_COLUMNS),
        "ranking": ranking,
    }
    reference = patterns.classification
    variable = events.settings.field if events else settings.target or ""
    legend = reference.legend().assign_attrs(
        units=target.meta.units if target else "", account=account, variable=variable, events=settings.events or ""
    )
    if reference.places is not None:
        legend["places"] = (("pattern", "axis"), reference.places)
    return Result(settings, tables, {"legend": legend})
