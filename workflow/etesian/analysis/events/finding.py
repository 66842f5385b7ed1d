"""From a field or other events to a record of events, with its summaries and its episodes."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from etesian.analysis.events.compound import of_parts
from etesian.analysis.events.coverage import extent_series
from etesian.analysis.events.episodes import catalogue
from etesian.analysis.events.found import Block, Found, series_dataset
from etesian.analysis.events.lasting import lasting
from etesian.analysis.events.overview import Tally, thresholds_by_day, yearly_maps
from etesian.analysis.events.result import Events, judged_field
from etesian.analysis.events.scanning import of_field, refuse_unfit
from etesian.analysis.events.severity import Severity, severity_attrs, usual_form
from etesian.analysis.events.spells import spell_tables
from etesian.analysis.running import Workspace
from etesian.config.events import EventsNode
from etesian.data.event_record import EventRecord
from etesian.data.field import Field
from etesian.data.labelled import on_sites, site_values
from etesian.errors import StudyError


def _found(settings: EventsNode, field: Field | None, parts: Mapping[str, Events], workspace: Workspace) -> Found:
    name = workspace.name
    if field is not None:
        refuse_unfit(field, str(settings.field))
        return of_field(settings, judged_field(settings, field), name, workspace.shelves)
    if not settings.extent:
        return of_parts(settings, parts)
    record = parts[settings.extent.of].record
    shares = extent_series(settings.extent.of, record)
    found = of_field(settings, shares, name)
    if unknown := int(np.isnan(shares.values).sum()):
        words = f"{unknown:,} steps on which under half of the usual sites report are left out"
        return replace(found, reservations=(words,))
    return found


def _with_severity(
    settings: EventsNode, found: Found, first: xr.Dataset | None, given: Any, maps: xr.Dataset
) -> xr.Dataset:
    """`first` are the maps of the part that `all_of` goes by."""
    threshold = site_values(maps["threshold"], found.sites)
    usual = usual_form(settings, found.meta, threshold) if first is None else first.attrs["severity"]
    if given:
        if not (weights := given.on(found.sites, np.isfinite(threshold))).any():
            raise StudyError(
                f"no site with values gets any of the weights; they must lie within {found.sites.describe()}"
            )
        maps["weight"] = on_sites(weights, found.sites)
    elif first is not None and "weight" in first:
        maps["weight"] = first["weight"]
    return maps.assign_attrs(severity_attrs(settings, usual, found, threshold))


def find_events(
    settings: EventsNode, workspace: Workspace, field: Field | None, parts: Mapping[str, Events], given: Any
) -> Events:
    """`given` are the `Weights` that the settings name."""
    found = _found(settings, field, parts, workspace)
    first = next(iter(parts.values())).datasets["threshold"] if settings.all_of else None
    tally = Tally(found, bool(settings.merge_gap) or (first is not None and bool(first.attrs["has_bridges"])))
    blocks = workspace.keep(map(tally.add, lasting(found, settings) if settings.has_spells else found.blocks))
    maps, summary = _with_severity(settings, found, first, given, tally.maps(settings)), tally.summary()
    is_complete = bool((summary.observed == len(found.times)).all())
    record = EventRecord(
        found.times, found.sites, found.meta.units, found.meta.kind, summary.counts, tally.edges(), blocks, is_complete
    )
    episodes = catalogue(settings, Severity(record, maps))
    tables = tally.tables() | {"episodes": episodes.table}
    datasets = {
        "threshold": maps,
        "yearly": yearly_maps(record, tally.amounts, summary.threshold),
        "footprints": episodes.footprints,
    }
    if found.calendar:
        datasets["threshold_by_day"] = thresholds_by_day(record, found.calendar)
    if len(found.sites) == 1:
        series = found.series(Block(summary.threshold, blocks[0], summary.trouble, summary.usual))
        tables |= spell_tables(blocks[0], found.times, series)
        datasets["series"] = series_dataset(series, found.times)
    return Events(settings, tables, datasets, record)
