"""Fields computed from other fields on the same sites."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from etesian.config.fields import ComponentField, RatioField, SumField, WindField
from etesian.data.field import UNEVEN_TIMES, Source, array_digest
from etesian.data.meeting import common_steps
from etesian.data.notes import note
from etesian.data.sites import Sites, unit_vectors
from etesian.data.times import Times, pace_text
from etesian.data.units import conversion, conversion_in_time, is_amount
from etesian.errors import StudyError
from etesian.sources.given import Given
from etesian.sources.temporal import Converted, Wrapper


def _grid_rotation(sites: Sites) -> np.ndarray:
    """The angle from east to the grid's x axis, anticlockwise."""
    assert sites.grid_lat is not None and sites.grid_lon is not None
    points = unit_vectors(sites.grid_lat, sites.grid_lon)
    along_x = np.gradient(points, axis=1, edge_order=min(2, points.shape[1] - 1)).reshape(-1, 3)[sites.cells]
    east, north = unit_vectors(0 * sites.lat, sites.lon + 90), unit_vectors(sites.lat + 90, sites.lon)
    return np.arctan2((along_x * north).sum(axis=1), (along_x * east).sum(axis=1))


class Held(Wrapper):
    """A record at other times, each of which takes the step that `index` gives. A total is spread evenly."""

    def __init__(self, inner: Source, times: Times, index: np.ndarray) -> None:
        super().__init__(inner, times)
        self.index, self.portions = index, None
        if inner.meta.kind == "total" and (inner.times.spans is not None or inner.times.pace > times.pace):
            whole = inner.times.lengths if inner.times.spans is None else inner.times.spans
            self.portions = np.minimum((times.lengths if times.spans is None else times.spans) / whole[index], 1)
            self.times = replace(times, spans=times.lengths) if times.spans is None else times

    def behind(self, steps: np.ndarray) -> np.ndarray:
        return np.unique(self.index[steps])

    def origin(self, steps: np.ndarray) -> Any:
        portions = None if self.portions is None else array_digest(self.portions[steps])
        return [super().origin(steps), array_digest(self.index[steps] - self.index[steps[0]]), portions]

    def read(self, steps: np.ndarray) -> np.ndarray:
        needed = self.behind(steps)
        values = self.inner.read(needed)
        values = values if len(needed) == len(steps) else values[np.searchsorted(needed, self.index[steps])]
        if self.portions is not None:
            values *= self.portions[steps, None]
        return values


def on_common_steps(sources: Mapping[str, Source]) -> dict[str, Source]:
    kinds = {name: source.meta.kind for name, source in sources.items()}
    times, index = common_steps({name: source.times for name, source in sources.items()}, kinds)
    for name, source in sources.items():
        if source.times.pace > times.pace:
            if source.meta.is_list:
                raise StudyError(f"'{name}': {UNEVEN_TIMES}")
            if kinds[name] is None and is_amount(source.meta.units):
                raise StudyError(
                    f"'{name}' has a value in {source.meta.units} {pace_text(source.times.pace)}, which may be a total "
                    "or a mean, and another field has finer steps; set its kind to total or mean"
                )
            use = "is spread evenly over" if kinds[name] == "total" else "holds through"
            note(f"a value {pace_text(source.times.pace)} {use} the steps {pace_text(times.pace)} within it")
    return {name: Held(source, times, index[name]) for name, source in sources.items()}


class Combined(Source):
    """A function of the times and of fields that have the same sites and steps."""

    def __init__(
        self, sources: dict[str, Source], function: Callable[..., np.ndarray], units: str, **meta: Any
    ) -> None:
        first = next(iter(sources.values()))
        for name, other in sources.items():
            if other.width != first.width or (other.sites.digest != first.sites.digest and len(first.sites) > 1):
                raise StudyError(
                    f"'{name}' lies on other sites than '{next(iter(sources))}'; regrid one onto the other"
                )
        self.sources, self.function, self.sites, self.times = sources, function, first.sites, first.times
        metas = [source.meta for source in sources.values()]
        shared: dict[str, Any] = {
            "kind": first.meta.kind if len({each.kind for each in metas}) == 1 else None,
            "synthetic": any(each.synthetic for each in metas),
            "components": None,
            "quantity": None,
            "is_difference": False,
        }
        self.meta = replace(first.meta, units=units, **shared | meta)

    def origin(self, steps: np.ndarray) -> Any:
        return [source.traced(steps) for source in self.sources.values()]

    def read(self, steps: np.ndarray) -> np.ndarray:
        values = [source.read(steps) for source in self.sources.values()]
        for rows in self.batches(len(steps), 8):
            values[0][rows] = self.function(self.times[steps[rows]], *(term[rows] for term in values))
        return values[0]


def _in_units(source: Source, units: str) -> Source:
    return source if source.meta.units in ("", units) or not units else Converted(source, units)


def _are_of_one_measure(sources: Mapping[str, Source], units: str) -> bool:
    """A total and a rate are, where the total's period is known."""
    try:
        powers = [conversion_in_time(source.meta.units, units).time_power for source in sources.values()]
    except StudyError:
        return False
    return not any(powers) or any(source.meta.kind == "total" for source in sources.values())


def weighted_sum(field: SumField, given: Given) -> Source:
    """Terms of one measure are brought to the same units first. With mixed ones, the factors must do that."""
    terms, factors = (
        {name: given.fields[name] for name in field.in_order},
        [field.terms[name] for name in field.in_order],
    )
    directions = [term.meta.circular for term in terms.values()]
    if any(directions) and not (all(directions) and all(factor.is_integer() for factor in factors)):
        raise StudyError("directions can only be added to or taken from each other; use the wind's components")
    units = next((term.meta.units for term in terms.values() if term.meta.units), "")
    terms = on_common_steps(terms)
    if _are_of_one_measure(terms, units):
        # The sum of two temperatures differs by scale, so it is taken in the one that is asked for.
        is_wanted = field.units and not field.source_units and _is_plain(units, field.units)
        units = str(field.units) if is_wanted else units
        terms = {name: _in_units(term, units) for name, term in terms.items()}
    else:
        note("the terms have units of different measures, and are added as they are")
        units = field.units or ""
    absolute = sum(factor for factor, term in zip(factors, terms.values(), strict=True) if not term.meta.is_difference)
    return Combined(
        terms,
        lambda _, *values: np.tensordot(factors, values, 1),
        "" if units == "1" else units,
        is_difference=abs(absolute) < 1e-9,
    )


def _is_plain(source: str, target: str) -> bool:
    try:
        return not conversion_in_time(source, target).time_power
    except StudyError:
        return False


def _until_the_next(record: Source, times: Times) -> Source:
    """A list of changes, such as installed capacity, in which each value holds until the next."""
    latest = np.searchsorted(record.times.seconds, times.seconds, side="right") - 1
    if not (latest >= 0).any():
        raise StudyError(f"the records share no time step: {times.span()} against {record.times.span()}")
    return Wrapper(Held(record, times[latest >= 0], latest[latest >= 0]), is_list=False)


def quotient(field: RatioField, given: Given) -> Source:
    top, bottom = given.fields[field.field], given.fields[field.over]
    if top.meta.circular or bottom.meta.circular:
        raise StudyError("directions have no ratio; use the wind's components")
    is_state = bottom.meta.kind in (None, "instant") and bottom.times.spans is None and not is_amount(bottom.meta.units)
    if is_state and bottom.times.step > top.times.step:
        bottom = _until_the_next(bottom, top.times)
    terms = on_common_steps({field.field: top, field.over: bottom})
    terms = {"field": _in_units(terms[field.field], bottom.meta.units), "over": terms[field.over]}
    kind = None if top.meta.kind == "total" else top.meta.kind
    return Combined(terms, lambda _, a, b: a / np.where(b, b, np.nan), "1", kind=kind, total_over=None)


def wind(field: WindField, given: Given) -> Source:
    """Speed, or the direction that the wind blows from, clockwise from north."""
    u, v = given.fields[field.u], given.fields[field.v]
    sources, factor, rotation = {field.u: u, field.v: v}, conversion(v.meta.units, u.meta.units)[0], np.zeros(1)
    if len(sources) < 2:
        raise StudyError(f"u and v both name '{field.u}'; give the two components")
    sources = on_common_steps(sources)
    if field.source == "speed":
        return Combined(sources, lambda _, east, north: np.hypot(east, factor * north), u.meta.units, quantity="speed")
    if u.sites.names is None and not u.sites.axes:
        if (components := field.components or u.meta.components) is None:
            raise StudyError("on this grid, u may follow the grid or point east; set components to grid or earth")
        if components == "grid":
            rotation = np.resize(_grid_rotation(u.sites), u.width)

    def direction(_: Times, east: np.ndarray, north: np.ndarray) -> np.ndarray:
        degrees = (270 - np.degrees(np.arctan2(factor * north, east) + rotation)) % 360
        return np.where((east == 0) & (north == 0), np.nan, degrees)  # a calm has no direction

    return Combined(sources, direction, "degree", circular=True)


def component(field: ComponentField, given: Given) -> Source:
    inputs = field.arguments({"fields": given.fields})
    along = np.sin if field.source == "eastward" else np.cos
    sign = 1 if inputs["direction"].meta.quantity == "heading" else -1

    def part(_: Times, direction: np.ndarray, speed: np.ndarray | float = 1) -> np.ndarray:
        return np.where(np.equal(speed, 0), 0, sign * speed * along(np.radians(direction)))

    units, height = (inputs["speed"].meta.units, inputs["speed"].meta.height) if field.speed else ("1", None)
    return Combined(on_common_steps(inputs), part, units, circular=False, quantity="component", height=height)
