"""One pass over a field gives each site's threshold and the values beyond it."""

import logging
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import xarray as xr

from etesian.errors import StudyError
from etesian.event_record import write_record
from etesian.methods.contingency import ratio
from etesian.methods.exceedances import Exceedances
from etesian.methods.parallel import ordered_map
from etesian.methods.spells import find_spells
from etesian.methods.tails import Scan, block_width, tail_length
from etesian.results import on_sites, write_csv, write_netcdf
from etesian.store import Field, MemoryField, open_field
from etesian.study.base import Period
from etesian.study.events import EventsNode
from etesian.study.jobs import Job
from etesian.times import Times

log = logging.getLogger(__name__)
FLOAT32 = np.dtype(np.float32)


def event_field(job: Job, node: EventsNode) -> Field:
    field = open_field(job.input("fields", node.field))
    if field.meta.circular:
        raise StudyError(f"'{node.field}' holds directions, which have no extremes; choose another field")
    if not node.area_mean:
        return field
    from etesian.sources.derived import area_mean

    mean = area_mean(field, field.sites.area)
    return MemoryField(mean.read(np.arange(len(mean.times))), mean.times, mean.sites, mean.meta)


def _scan(field: Field, node: EventsNode, steps: np.ndarray) -> Iterator[tuple[np.ndarray, Exceedances]]:
    """Each block's thresholds and events."""
    upper, percent = node.above is not None, node.percentile
    base = field.times.steps_within(node.base or Period())
    keep = tail_length(len(base), percent, upper) if percent else 0
    at_once = bool(percent) and np.array_equal(base, steps)

    def block(columns: slice) -> tuple[np.ndarray, Exceedances]:
        width = columns.stop - columns.start
        if percent:
            scan = Scan(width, len(base), upper, FLOAT32, keep=keep, timed=at_once).feed(field.stream(base, columns))
            limit = scan.percentile(percent)
        else:
            # In the data's precision, so that a stored 0.2 is not above 0.2.
            limit = np.full(width, node.limit, np.float32)
        if not at_once:
            scan = Scan(width, len(steps), upper, FLOAT32, limit=limit).feed(field.stream(steps, columns))
        events = scan.beyond(limit)
        if percent and np.isnan(limit).any():
            events = events.without(np.isnan(limit), len(steps))
        return limit if percent else np.full(width, node.limit), events

    return ordered_map(block, field.column_blocks(block_width(max(keep, 0 if at_once else len(steps) // 16))))


def _write_spells(events: Exceedances, times: Times, limit: float, out: Path) -> None:
    first, length = find_spells(events.steps, times.joined)
    last = first + length - 1
    text, beyond = np.array(times.text()), np.abs(events.values - np.float64(limit))
    table = {"start": text[events.steps[first]], "end": text[events.steps[last]], "steps": length}
    write_csv(table | {"excess": np.add.reduceat(beyond, first) if len(first) else []}, out / "spells.csv")


def run(job: Job, out: Path) -> None:
    node: EventsNode = job.node()
    field = event_field(job, node)
    steps = field.times.steps_within(Period(months=node.months))
    times, sites, units = field.times[steps], field.sites, field.meta.units
    summaries = []

    def blocks() -> Iterator[Exceedances]:
        for limit, events in _scan(field, node, steps):
            summaries.append((limit, events.means(), *events.totals(times.month - 1, 12)))
            if len(sites) == 1:
                _write_spells(events, times, limit[0], out)
            yield events

    write_record(out, times, sites, units, blocks())
    limit, mean, observed, count = (np.hstack(part) for part in zip(*summaries, strict=True))
    if not observed.any():
        raise StudyError(f"'{node.field}' has no values in the chosen period; check its source")
    weight = sites.area * observed.any(axis=0)
    seen, events = observed @ weight, count @ weight
    rate = events.sum() / seen.sum()
    log.info(f"{rate:.2%} of observed site-steps are events")
    if not rate:
        log.warning(f"no value is beyond {node.limit}; the field's units are '{units}'")
    definition = f"{node.field} {'below' if node.above is None else 'above'} {node.limit}"
    maps = {
        "threshold": on_sites(np.where(weight > 0, limit, np.nan), sites, units=units),
        "mean": on_sites(mean, sites, units=units, long_name="mean of the values beyond the threshold"),
        "rate": on_sites(ratio(count.sum(axis=0), observed.sum(axis=0)), sites, units="1"),
    }
    attrs = {"definition": definition, "event_rate": rate, "settings": node.model_dump_json()}
    write_netcdf(xr.Dataset(maps, attrs=attrs), out / "threshold.nc")
    monthly = {
        "events": events / weight.sum(),
        "rate": ratio(events, seen),
        "share": ratio(events, events.sum()),
    }
    write_csv({"month": np.arange(1, 13), **monthly}, out / "monthly.csv")
