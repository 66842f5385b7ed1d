"""Events that hold where all of some others do, or any of them."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from etesian.analysis.events.found import Block, Found, Series, series_in
from etesian.analysis.events.result import Events
from etesian.analysis.events.soundness import Trouble, in_words
from etesian.config.base import Period
from etesian.config.events import EventsNode
from etesian.data.accrual import Accrual
from etesian.data.clocks import DENSE_VALUES
from etesian.data.event_record import EventRecord
from etesian.data.field import EXTREMES, Meta
from etesian.data.meeting import common_steps
from etesian.data.times import Times
from etesian.errors import StudyError
from etesian.methods.events.exceedances import Exceedances, Gathered
from etesian.methods.numerics.parallel import slices


def _series_of(parts: Mapping[str, Events], steps: Mapping[str, np.ndarray], times: Times) -> dict[str, Series]:
    """The series of a plain part takes the name that the part has here."""
    found: dict[str, Series] = {}
    for name, part in parts.items():
        for key, whole in series_in(part.datasets["series"]).items():
            label, series = key if part.settings.parts else name, whole.at(steps[name])
            series = series._replace(accrual=series.accrual.held_through(part.record.times, times))
            if not found.setdefault(label, series).equals(series):
                raise StudyError(f"two different events among the parts are named '{label}'; rename one")
    return found


def of_parts(settings: EventsNode, parts: Mapping[str, Events]) -> Found:
    """A step counts where every part is observed, since else only events would count beside a gap.

    For `all_of`, values and thresholds are those of the first part. For `any_of`, the value is how many hold.
    """
    records, (lead, first) = {name: part.record for name, part in parts.items()}, next(iter(parts.items()))
    sites = max((record.sites for record in records.values()), key=len)
    for name, record in records.items():
        if len(record.sites) > 1 and record.sites.digest != sites.digest:
            raise StudyError(f"'{name}' lies on other sites than the rest; regrid its field, or give it area_mean")
    kinds = {name: record.kind for name, record in records.items()}
    times, index = common_steps({name: record.times for name, record in records.items()}, kinds)
    chosen = times.steps_within(Period(months=settings.months))
    steps = {name: index[name][chosen] for name in parts}
    threshold = np.resize(first.threshold, len(sites)) if settings.all_of else np.zeros(len(sites))
    limits = None
    if settings.all_of and first.threshold_moves:
        limits = first.record.changed(lambda _, events: replace(events, values=events.limits))
    accrual = first.accrual.held_through(first.record.times, times) if settings.all_of else Accrual.of(Meta("1"))
    is_spread = first.record.times.pace > times.pace or len(first.record.sites) < len(sites)
    if settings.all_of and is_spread and first.accrual.is_amount and first.datasets["threshold"].severity == "value":
        raise StudyError(
            f"each value of '{lead}' would count once for every finer step or site of another part; make that part a "
            "single series with the same step, by extent or area_mean and daily: max"
        )

    def gathered(record: EventRecord, its_steps: np.ndarray, columns: slice) -> Gathered:
        target, (used, held) = np.full(len(record.times), -1), np.unique(its_steps, return_inverse=True)
        target[used] = np.arange(len(used))
        its_sites = np.arange(len(sites))[columns] if len(record.sites) > 1 else np.zeros(1, int)
        shape = (len(chosen), columns.stop - columns.start)
        return Gathered(*(np.broadcast_to(part, shape) for part in record.dense(its_sites, target, len(used)).at(held)))

    def block(columns: slice) -> Block:
        each = [gathered(records[name], steps[name], columns) for name in parts]
        holding, observed = sum(one.events for one in each), np.all([one.observed for one in each], axis=0)
        if settings.all_of:
            own = gathered(limits, steps[lead], columns).total if limits else None
            events = Exceedances.of(np.equal(holding, len(each)), observed, each[0].total, own)
        else:
            events = Exceedances.of(np.greater(holding, 0) & observed, observed, np.asarray(holding))
        lacks_part = np.any([one.observed.any(axis=0) for one in each], axis=0) & ~observed.any(axis=0)
        trouble = np.where(lacks_part, Trouble.LACKS_PART, Trouble.NONE)
        return Block(threshold[columns], events, trouble, np.full(events.width, np.nan))

    kind = next((kind for kind in kinds.values() if kind in EXTREMES), None)
    meta = Meta(first.record.units if settings.all_of else "1", kind)
    blocks, sign = map(block, slices(len(sites), DENSE_VALUES // len(chosen))), first.sign if settings.all_of else 1
    return Found(
        times[chosen],
        sites,
        meta,
        accrual,
        sign,
        blocks,
        lambda _: _series_of(parts, steps, times),
        in_words(settings, times),
    )
