"""One pass over a field gives each site's threshold and the values beyond it."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import xarray as xr

from etesian.config.base import Period, seconds
from etesian.config.events import EventsNode
from etesian.data.cadence import rounded
from etesian.data.event_record import EventRecord, write_record
from etesian.data.field import EXTREMES, UNEVEN_TIMES, Field, Source
from etesian.data.meeting import common_steps
from etesian.data.sites import Sites
from etesian.data.times import HOUR, MONTH, Times
from etesian.errors import StudyError
from etesian.methods.events.exceedances import Exceedances
from etesian.methods.events.spells import lasting_events
from etesian.methods.events.tails import Scan, block_width, tail_length
from etesian.methods.numerics.parallel import slices
from etesian.methods.statistics.contingency import ratio
from etesian.planning.jobs import Job
from etesian.runtime.scheduler import shared_map
from etesian.stages.spells import write_spells
from etesian.storage.field_store import open_field
from etesian.storage.result_files import on_sites, read_netcdf, site_values, write_csv, write_netcdf

log = logging.getLogger(__name__)
DENSE_VALUES = 2**23
FLOAT32 = np.dtype(np.float32)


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


def event_field(job: Job, node: EventsNode) -> Field:
    field = open_field(job.input("fields", str(node.field)))
    refuse_unfit(field, str(node.field))
    if not node.area_mean:
        return field
    from etesian.sources.derived.means import mean_series

    return mean_series(field, field.sites.area)


def scan(
    field: Field, node: EventsNode, steps: np.ndarray, given: float | None = None
) -> Iterator[tuple[np.ndarray, Exceedances]]:
    """Each block's thresholds and events. A percentile's value may be `given` by another record."""
    upper, percent = node.sign > 0, node.percentile if given is None else None
    base = field.times.steps_within(node.base or Period()) if percent else steps
    keep = tail_length(len(base), percent, upper) if percent else 0
    at_once = bool(percent) and np.array_equal(base, steps)

    def block(columns: slice) -> tuple[np.ndarray, Exceedances]:
        width = columns.stop - columns.start
        if percent:
            found = Scan(width, len(base), upper, FLOAT32, keep=keep, timed=at_once).feed(field.stream(base, columns))
            limit = found.percentile(percent)
        else:
            # In the data's precision, so that a stored 0.2 is not above 0.2.
            limit = np.full(width, node.limit, np.float32) if given is None else np.full(width, given)
        if not at_once:
            found = Scan(width, len(steps), upper, FLOAT32, limit=limit).feed(field.stream(steps, columns))
        events = found.beyond(limit)
        if percent and np.isnan(limit).any():
            events = events.without(np.isnan(limit), len(steps))
        return limit if node.percentile else np.full(width, node.limit), events

    return shared_map(block, field.column_blocks(block_width(max(keep, 0 if at_once else len(steps) // 16))))


@dataclass(frozen=True)
class Found:
    times: Times
    sites: Sites
    units: str
    kind: str | None
    blocks: Iterator[tuple[np.ndarray, Exceedances]]
    series: Callable[[np.ndarray], dict[str, xr.DataArray]]
    """For a single site: the values behind the events, given the threshold."""


def _of_field(job: Job, node: EventsNode) -> Found:
    field = event_field(job, node)
    steps = field.times.steps_within(Period(months=node.months))

    def series(limit: np.ndarray) -> dict[str, xr.DataArray]:
        attrs = {"units": field.meta.units, "threshold": limit[0], "sign": node.sign}
        return {job.target.rsplit("/", 1)[-1]: xr.DataArray(field.read(steps)[:, 0], dims="time", attrs=attrs)}

    return Found(field.times[steps], field.sites, field.meta.units, field.meta.kind, scan(field, node, steps), series)


def _of_all(job: Job, node: EventsNode) -> Found:
    """A step counts where every part is observed. Values and thresholds are those of the first part."""
    folders = {name: job.input("events", name) for name in node.all_of or []}
    records = {name: EventRecord(folder) for name, folder in folders.items()}
    (lead, first), sites = next(iter(records.items())), max((own.sites for own in records.values()), key=len)
    for name, own in records.items():
        if len(own.sites) > 1 and own.sites.digest != sites.digest:
            raise StudyError(f"'{name}' lies on other sites than the rest; regrid its field, or give it area_mean")
    kinds = {name: own.kind for name, own in records.items()}
    times, index = common_steps({name: own.times for name, own in records.items()}, kinds)
    chosen = times.steps_within(Period(months=node.months))
    threshold = np.resize(
        site_values(read_netcdf(folders[lead] / "threshold.nc")["threshold"], first.sites), len(sites)
    )

    def part(name: str, columns: slice) -> np.ndarray:
        record, target = records[name], np.full(len(records[name].times), -1)
        used, held = np.unique(index[name][chosen], return_inverse=True)
        target[used] = np.arange(len(used))
        found = record.dense(
            np.arange(len(sites))[columns] if len(record.sites) > 1 else np.zeros(1, int), target, len(used)
        )
        return np.broadcast_to(found[:, held], (3, len(chosen), columns.stop - columns.start))

    def block(columns: slice) -> tuple[np.ndarray, Exceedances]:
        observed, count, values = np.stack([part(name, columns) for name in records], axis=1)
        return threshold[columns], Exceedances.of(count.all(axis=0), observed.all(axis=0), values[0])

    def series(_: np.ndarray) -> dict[str, xr.DataArray]:
        parts = {name: read_netcdf(folder / "series.nc").drop_vars("time") for name, folder in folders.items()}
        return {str(key): own[index[name][chosen]] for name, dataset in parts.items() for key, own in dataset.items()}

    blocks = map(block, slices(len(sites), DENSE_VALUES // len(chosen)))
    kind = next((kind for kind in kinds.values() if kind in EXTREMES), None)
    return Found(times[chosen], sites, first.units, kind, blocks, series)


def _lasting(found: Found, node: EventsNode) -> Iterator[tuple[np.ndarray, Exceedances]]:
    """Steps in a closed break take the threshold as their value."""
    length, least, gap = len(found.times), seconds(node.lasting or "0s"), seconds(node.merge_gap or "0s")
    joined, lengths = found.times.joined, found.times.lengths
    for limit, whole in found.blocks:
        for events in whole.split(DENSE_VALUES // length):
            own, limit = limit[: events.width], limit[events.width :]
            observed, count, values = events.on_steps(np.arange(length), length)
            event = lasting_events(count > 0, observed, joined, lengths, least, gap)
            if found.sites.names is not None:
                # A station's missing steps may only be those of other stations' clocks.
                for site in np.flatnonzero(observed.any(axis=0) & ~observed.all(axis=0)):
                    steps = np.flatnonzero(observed[:, site])
                    times, raw = found.times.of_site(steps), count[steps, site, None] > 0
                    event[steps, site] = lasting_events(
                        raw, np.ones_like(raw), times.joined, times.lengths, least, gap
                    )[:, 0]
            yield own, Exceedances.of(event, observed, np.where(count > 0, values, own))


def _warn_of_ties(node: EventsNode, limit: np.ndarray) -> None:
    if node.percentile and node.sign > 0 and (dry := int((limit == 0).sum())):
        log.warning(
            f"at {dry} of {len(limit)} sites the {node.limit} is 0, so every value above zero is an event there; "
            "take a higher percentile, or a number"
        )


def run(job: Job, out: Path) -> None:
    node: EventsNode = job.node()
    found = _of_all(job, node) if node.all_of else _of_field(job, node)
    times, sites, units, summaries = found.times, found.sites, found.units, []

    def blocks() -> Iterator[Exceedances]:
        for limit, events in _lasting(found, node) if node.lasting or node.merge_gap else found.blocks:
            summaries.append((limit, events.means(), *events.totals(times.month - 1, 12)))
            if len(sites) == 1:
                write_spells(events, times, found.series(limit), out)
            yield events

    write_record(out, times, sites, units, found.kind, node, blocks())
    limit, mean, observed, count = (np.hstack(part) for part in zip(*summaries, strict=True))
    if not observed.any():
        raise StudyError(f"{node.definition()}: there are no values in the chosen period; check the source")
    weight = sites.area * observed.any(axis=0)
    seen, events = observed @ weight, count @ weight
    rate = events.sum() / seen.sum()
    log.info(f"{rate:.2%} of observed site-steps are events")
    _warn_of_ties(node, limit)
    if not rate:
        log.warning(f"no step has {node.definition()}; the units are '{units}'")
    maps = {
        "threshold": on_sites(np.where(weight > 0, limit, np.nan), sites, units=units),
        "mean": on_sites(mean, sites, units=units, long_name="mean of the values beyond the threshold"),
        "rate": on_sites(ratio(count.sum(axis=0), observed.sum(axis=0)), sites, units="1"),
    }
    attrs = {"definition": node.definition(), "event_rate": rate, "settings": node.model_dump_json()}
    write_netcdf(xr.Dataset(maps, attrs=attrs), out / "threshold.nc")
    monthly = {
        "events": events / weight.sum(),
        "rate": ratio(events, seen),
        "share": ratio(events, events.sum()),
    }
    write_csv({"month": np.arange(1, 13), **monthly}, out / "monthly.csv")
