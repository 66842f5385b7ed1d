"""One pass over a field gives each site's threshold and the values beyond it."""

import logging
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from etesian.analysis.events.result import Events, judged_field
from etesian.analysis.events.soundness import Trouble, base_steps, check_thresholds, in_words, lacks_base, trouble_with
from etesian.analysis.events.spells import spell_tables
from etesian.analysis.running import Workspace
from etesian.config.base import Period, seconds
from etesian.config.events import EventsNode
from etesian.data.blocks import map_blocks
from etesian.data.cadence import rounded
from etesian.data.calendars import timeline_of
from etesian.data.event_record import EventRecord
from etesian.data.field import EXTREMES, UNEVEN_TIMES, Field, Source
from etesian.data.labelled import on_sites
from etesian.data.meeting import common_steps
from etesian.data.sites import Sites
from etesian.data.times import HOUR, MONTH, SEASONS, Times
from etesian.errors import StudyError
from etesian.methods.events.exceedances import Exceedances, Gathered
from etesian.methods.events.spells import lasting_events
from etesian.methods.events.tails import Scan, block_width, tail_length
from etesian.methods.numerics.parallel import slices
from etesian.methods.statistics.contingency import ratio

log = logging.getLogger(__name__)
DENSE_VALUES = 2**23
FLOAT32 = np.dtype(np.float32)


class Block(NamedTuple):
    """Of a range of sites."""

    threshold: np.ndarray
    events: Exceedances
    trouble: np.ndarray
    """With each site's percentile."""
    usual: np.ndarray
    """The mean of all its values; NaN for compound events."""


@dataclass(frozen=True)
class Found:
    times: Times
    sites: Sites
    units: str
    kind: str | None
    blocks: Iterator[Block]
    series: Callable[[float], dict[str, xr.DataArray]]
    """For a single site: the values behind the events, given the threshold."""
    definition: str


def refuse_unfit(field: Source, name: str) -> None:
    if field.meta.circular:
        raise StudyError(f"'{name}' holds directions, which have no extremes; choose another field")
    if field.meta.is_list:
        raise StudyError(f"'{name}': {UNEVEN_TIMES}")
    if field.meta.kind == "total" and field.times.spans is not None and field.times.pace < MONTH:
        spans = np.unique(rounded(field.times.spans))
        if len(spans) > 1:
            raise StudyError(
                f"'{name}' holds totals over {spans[0] / HOUR:g} to {spans[-1] / HOUR:g} h, which no one threshold "
                "fits; give it daily: sum, or a rate's units"
            )


def counted_steps(field: Source, settings: EventsNode) -> np.ndarray:
    return field.times.steps_within(Period(months=settings.months))


def scan(field: Field, settings: EventsNode, given: float | None = None) -> Iterator[Block]:
    """The event rule, on the counted steps. A percentile's value may be `given` by another record."""
    steps, upper = counted_steps(field, settings), settings.sign > 0
    percent = settings.percentile if given is None else None
    base = base_steps(field.times, settings) if percent else steps
    keep = tail_length(len(base), percent, upper) if percent else 0
    at_once = bool(percent) and np.array_equal(base, steps)

    def block(columns: slice) -> Block:
        width = columns.stop - columns.start
        trouble = np.full(width, Trouble.NONE)
        if percent:
            tails = Scan(width, len(base), upper, FLOAT32, keep=keep, timed=at_once).feed(field.stream(base, columns))
            limit = tails.percentile(percent)
            trouble = trouble_with(settings, tails, limit)
        else:
            # In the data's precision, so that a stored 0.2 is not above 0.2.
            limit = np.full(width, settings.limit, np.float32) if given is None else np.full(width, given)
        if not at_once:
            counted = Scan(width, len(steps), upper, FLOAT32, limit=limit).feed(field.stream(steps, columns))
            if percent:
                trouble[lacks_base(settings, tails, counted)] = Trouble.THIN_BASE
            tails = counted
        limit[trouble == Trouble.THIN_BASE] = np.nan
        events = tails.beyond(limit)
        if percent and np.isnan(limit).any():
            events = events.without(np.isnan(limit), len(steps))
        return Block(limit if settings.percentile else np.full(width, settings.limit), events, trouble, tails.mean())

    width = block_width(max(keep, 0 if at_once else len(steps) // 16))
    return map_blocks(block, field.column_blocks(width), each_thread=2)


def _of_field(settings: EventsNode, field: Field, name: str) -> Found:
    refuse_unfit(field, str(settings.field))
    field = judged_field(settings, field)
    steps = counted_steps(field, settings)

    def series(threshold: float) -> dict[str, xr.DataArray]:
        attrs = {"units": field.meta.units, "threshold": threshold, "sign": settings.sign}
        return {name: xr.DataArray(field.read(steps).ravel(), dims="time", attrs=attrs)}

    return Found(
        field.times[steps],
        field.sites,
        field.meta.units,
        field.meta.kind,
        scan(field, settings),
        series,
        in_words(settings, field.times, field.meta.units),
    )


def _series_of(parts: Mapping[str, Events], steps: Mapping[str, np.ndarray]) -> dict[str, xr.DataArray]:
    """The series of a plain part takes the name that the part has here."""
    found: dict[str, xr.DataArray] = {}
    for name, part in parts.items():
        for key, series in part.datasets["series"].drop_vars("time").items():
            label, series = str(key) if part.settings.all_of else name, series[steps[name]].rename(None)
            if not found.setdefault(label, series).identical(series):
                raise StudyError(f"two different events among the parts are named '{label}'; rename one")
    return found


def _of_all(settings: EventsNode, parts: Mapping[str, Events]) -> Found:
    """A step counts where every part is observed. Values and thresholds are those of the first part."""
    records, first = {name: part.record for name, part in parts.items()}, next(iter(parts.values()))
    sites = max((record.sites for record in records.values()), key=len)
    for name, record in records.items():
        if len(record.sites) > 1 and record.sites.digest != sites.digest:
            raise StudyError(f"'{name}' lies on other sites than the rest; regrid its field, or give it area_mean")
    kinds = {name: record.kind for name, record in records.items()}
    times, index = common_steps({name: record.times for name, record in records.items()}, kinds)
    chosen = times.steps_within(Period(months=settings.months))
    steps, threshold = {name: index[name][chosen] for name in parts}, np.resize(first.threshold, len(sites))

    def gathered(name: str, columns: slice) -> Gathered:
        record, target = records[name], np.full(len(records[name].times), -1)
        used, held = np.unique(steps[name], return_inverse=True)
        target[used] = np.arange(len(used))
        its_sites = np.arange(len(sites))[columns] if len(record.sites) > 1 else np.zeros(1, int)
        shape = (len(chosen), columns.stop - columns.start)
        return Gathered(*(np.broadcast_to(part, shape) for part in record.dense(its_sites, target, len(used)).at(held)))

    def block(columns: slice) -> Block:
        each = [gathered(name, columns) for name in parts]
        is_event, observed = (
            np.all([one.events for one in each], axis=0),
            np.all([one.observed for one in each], axis=0),
        )
        events = Exceedances.of(is_event, observed, each[0].total)
        return Block(threshold[columns], events, np.full(events.width, Trouble.NONE), np.full(events.width, np.nan))

    blocks = map(block, slices(len(sites), DENSE_VALUES // len(chosen)))
    kind = next((kind for kind in kinds.values() if kind in EXTREMES), None)
    return Found(
        times[chosen],
        sites,
        first.record.units,
        kind,
        blocks,
        lambda _: _series_of(parts, steps),
        in_words(settings, times),
    )


def _lasting(found: Found, settings: EventsNode) -> Iterator[Block]:
    """Steps in a closed break take the threshold as their value."""
    length, least, gap = len(found.times), seconds(settings.lasting or "0s"), seconds(settings.merge_gap or "0s")
    timeline = timeline_of(found.times)
    for block in found.blocks:
        done = 0
        for events in block.events.split(DENSE_VALUES // length):
            sites, done = slice(done, done + events.width), done + events.width
            observed, count, values = events.on_each_step(length)
            is_event = lasting_events(count > 0, observed, timeline, least, gap)
            if found.sites.names is not None:
                # A station's missing steps may only be those of other stations' clocks.
                for site in np.flatnonzero(observed.any(axis=0) & ~observed.all(axis=0)):
                    steps = np.flatnonzero(observed[:, site])
                    its_own, beyond = timeline_of(found.times.of_site(steps)), count[steps, site, None] > 0
                    is_event[steps, site] = lasting_events(beyond, np.ones_like(beyond), its_own, least, gap).ravel()
            values = np.where(count > 0, values, block.threshold[sites])
            yield Block(
                block.threshold[sites],
                Exceedances.of(is_event, observed, values),
                block.trouble[sites],
                block.usual[sites],
            )


class Summary(NamedTuple):
    """Sites run along the last axis."""

    threshold: np.ndarray
    trouble: np.ndarray
    usual: np.ndarray
    mean: np.ndarray
    counts: np.ndarray
    observed_by_month: np.ndarray
    events_by_month: np.ndarray

    @classmethod
    def of(cls, block: Block, times: Times) -> Summary:
        events = block.events
        return cls(
            block.threshold,
            block.trouble,
            block.usual,
            events.means(),
            np.diff(events.offsets),
            *events.totals(times.month - 1, 12),
        )


def _overview(settings: EventsNode, found: Found, summary: Summary) -> tuple[xr.Dataset, pd.DataFrame]:
    """The maps, and the table by month."""
    sites, units, observed, count = found.sites, found.units, summary.observed_by_month, summary.events_by_month
    if not observed.any() and (summary.trouble != Trouble.THIN_BASE).all():
        raise StudyError(f"{settings.in_words()}: there are no values in the chosen period; check the source")
    weight = sites.area * observed.any(axis=0)
    seen, events = observed @ weight, count @ weight
    rate = float(ratio(events.sum(), seen.sum()))
    log.info(f"{rate:.2%} of observed site-steps are events")
    definition = found.definition + check_thresholds(settings, summary.threshold, summary.trouble, rate, units)
    maps = {
        "threshold": on_sites(np.where(weight > 0, summary.threshold, np.nan), sites, units=units),
        "mean": on_sites(summary.mean, sites, units=units, long_name="mean of the values beyond the threshold"),
        "overall_mean": on_sites(summary.usual, sites, units=units, long_name="mean of all values"),
        "rate": on_sites(ratio(count.sum(axis=0), observed.sum(axis=0)), sites, units="1"),
    }
    attrs = {"definition": definition, "event_rate": rate, "settings": settings.model_dump_json()}
    monthly = {"events": events / weight.sum(), "rate": ratio(events, seen), "share": ratio(events, events.sum())}
    return xr.Dataset(maps, attrs=attrs), pd.DataFrame({"month": np.arange(1, 13), **monthly})


def _by_season(monthly: pd.DataFrame) -> pd.DataFrame:
    observed = monthly[monthly.rate.notna()]
    sums = observed[["events", "share"]].groupby(observed.month % 12 // 3).sum()
    return sums.set_axis(pd.Index(np.array(SEASONS)[sums.index], name="season")).reset_index()


def find_events(
    settings: EventsNode, workspace: Workspace, field: Field | None = None, all_of: Mapping[str, Events] | None = None
) -> Events:
    found = _of_all(settings, all_of or {}) if field is None else _of_field(settings, field, workspace.name)
    summaries: list[Summary] = []

    def summarised() -> Iterator[Exceedances]:
        for block in _lasting(found, settings) if settings.lasting or settings.merge_gap else found.blocks:
            summaries.append(Summary.of(block, found.times))
            yield block.events

    blocks = workspace.keep(summarised())
    summary = Summary(*map(np.hstack, zip(*summaries, strict=True)))
    edges = np.cumsum([0, *(len(part.counts) for part in summaries)])
    maps, monthly = _overview(settings, found, summary)
    tables, datasets = {"monthly": monthly, "seasonal": _by_season(monthly)}, {"threshold": maps}
    if len(found.sites) == 1:
        series = found.series(summary.threshold[0])
        tables |= spell_tables(blocks[0], found.times, series)
        datasets["series"] = xr.Dataset(series, {"time": found.times.coordinate()})
    record = EventRecord(found.times, found.sites, found.units, found.kind, summary.counts, edges, blocks)
    return Events(settings, tables, datasets, record)
