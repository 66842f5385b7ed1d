"""The event rule on a field: each site's threshold, and the values beyond it."""

from collections.abc import Iterator
from copy import deepcopy

import numpy as np

from etesian.analysis.events.by_day import scan_by_day
from etesian.analysis.events.found import Block, Found, Series
from etesian.analysis.events.passes import Pass
from etesian.analysis.events.soundness import Trouble, base_steps, in_words, lacks_base, trouble_with
from etesian.analysis.running import Shelves
from etesian.config.base import Period
from etesian.config.events import Amount, EventsNode
from etesian.data.accrual import Accrual
from etesian.data.blocks import map_blocks
from etesian.data.cadence import rounded
from etesian.data.calendar_days import CalendarDays
from etesian.data.field import UNEVEN_TIMES, Field, MemoryField, Source
from etesian.data.times import HOUR, MONTH, pace_text
from etesian.data.units import conversion_in_time
from etesian.errors import StudyError
from etesian.methods.events.tails import Scan, block_width, tail_length

BLOCKS_AT_ONCE = 8
"""Their buffers then take up to 1 GB."""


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


def in_units_of(field: Source, value: float | str) -> float:
    """A total and a rate convert into each other by the length of the field's steps."""
    (number, units), meta, times = Amount.of(value), field.meta, field.times
    if units and not meta.units:
        raise StudyError(
            f"'{value}' has units, and the field states none; give it source_units, or write a bare number"
        )
    try:
        factor, offset, time_power = conversion_in_time(units, meta.units)
    except StudyError:
        raise StudyError(f"'{value}' cannot be put in the field's units, '{meta.units}'; correct one of them") from None
    if time_power:
        lengths = np.unique(rounded(times.lengths if times.spans is None else times.spans))
        if not meta.total_over and (len(lengths) > 1 or times.pace >= MONTH or meta.kind in ("max", "min", "instant")):
            raise StudyError(
                f"of '{value}' and the field's '{meta.units}' {pace_text(times.pace)}, one is a total and one a rate, "
                "over no one length of time; write it in the field's units"
            )
        factor *= float(meta.total_over or lengths[0]) ** time_power
    return number * factor + (0 if meta.is_difference else offset)


def counted_steps(field: Source, settings: EventsNode) -> np.ndarray:
    return field.times.steps_within(Period(months=settings.months))


def _by_percentile(settings: EventsNode, sites: slice, tails: Scan, percent: float, counted: Pass | None) -> Block:
    """`tails` are those of the base. Other steps that are `counted` take a pass of their own."""
    limit, gaps = tails.percentile(percent), tails.gaps - tails.too_small
    trouble, in_base = trouble_with(settings, tails, gaps, limit), 1 - gaps / tails.length
    if counted:
        eased = tails.eased(limit)
        del tails  # one scan's buffers at a time
        tails = counted.beyond(sites, limit, eased)
        overall = 1 - tails.gaps / tails.length
        trouble[lacks_base(settings, in_base, overall) | (np.isnan(limit) & (overall > 0))] = Trouble.THIN_BASE
    limit[trouble == Trouble.THIN_BASE] = np.nan
    events = tails.beyond(limit)
    if np.isnan(limit).any():
        events = events.without(np.isnan(limit), tails.length)
    return Block(limit, events, trouble, tails.mean())


def thresholds_by_step(field: Field, settings: EventsNode, out: np.ndarray) -> None:
    """For events with a window: fills counted steps × sites."""
    for _ in scan(field, settings, by_step=out):
        pass


def scan(
    field: Field,
    settings: EventsNode,
    given: float | None = None,
    by_step: np.ndarray | None = None,
    shelves: Shelves | None = None,
) -> Iterator[Block]:
    """On the counted steps. A percentile's value may be `given` by another record."""
    steps, upper = counted_steps(field, settings), settings.sign > 0
    percent = settings.percentile if given is None else None
    base = base_steps(field.times, settings) if percent else steps
    least = None if not settings.base or settings.base.at_least is None else in_units_of(field, settings.base.at_least)
    if settings.window:
        return scan_by_day(field, settings, steps, base, least, by_step)
    keep = tail_length(len(base), percent, upper) if percent else 0
    at_once = bool(percent) and least is None and np.array_equal(base, steps)
    fixed = given if settings.percentile else in_units_of(field, settings.limit)
    width = block_width(max(keep, 0 if at_once else len(steps) // 32))
    # The sites that share a chunk are scanned together if they can be, and then handed on in smaller blocks.
    columns = field.column_blocks(width if isinstance(field, MemoryField) else BLOCKS_AT_ONCE * width)

    def new_pass(purpose: str, over: np.ndarray, least: float | None = None) -> Pass:
        if not (shelves and field.is_worth_remembering(over)):
            return Pass(field, over, upper, None, least)
        layout = [sites.start for sites in columns]
        return Pass(field, over, upper, shelves([purpose, field.sites.digest, layout, upper, least]), least)

    over_base = new_pass("base", base, least) if percent else None
    over_steps = None if at_once else new_pass("counted", steps)

    def block(sites: slice) -> Block:
        if over_base and percent:
            return _by_percentile(settings, sites, over_base.most_extreme(sites, keep), percent, over_steps)
        assert over_steps
        # In the data's precision, so that a stored 0.2 is not above 0.2.
        limit = np.full(sites.stop - sites.start, fixed, np.float32 if given is None else float)
        cut = np.nextafter(limit, -np.inf) if settings.extent else limit
        tails = over_steps.beyond(sites, cut, cut)
        return Block(np.full(len(limit), fixed), tails.beyond(cut), np.full(len(limit), Trouble.NONE), tails.mean())

    is_wide = any(sites.stop - sites.start > width for sites in columns)
    found = map_blocks(block, columns, each_thread=1 if is_wide else 2)
    return _in_blocks(found, width) if is_wide else found


def _in_blocks(found: Iterator[Block], width: int) -> Iterator[Block]:
    """Copies, since a view would keep all of a wide block in memory while the next ones are scanned."""
    for whole in found:
        yield from map(deepcopy, whole.split(width))
        del whole


def of_field(settings: EventsNode, field: Field, name: str, shelves: Shelves | None = None) -> Found:
    """`field` is the one that the threshold applies to."""
    steps = counted_steps(field, settings)
    times, accrual = field.times[steps], Accrual.of(field.meta)
    calendar = CalendarDays.of(times) if settings.window else None

    def series(block: Block) -> dict[str, Series]:
        threshold = np.full(len(steps), block.threshold[0])
        if calendar:
            threshold = block.events.by_day[0, calendar.slot(times)]
            threshold[block.events.steps] = block.events.limits
        return {name: Series(field.read(steps).ravel(), threshold, settings.sign, field.meta.units, accrual)}

    definition, reservations = in_words(settings, field.times, field.meta.units), getattr(field, "reservations", ())
    blocks = scan(field, settings, shelves=shelves)
    return Found(
        times, field.sites, field.meta, accrual, settings.sign, blocks, series, definition, reservations, calendar
    )
