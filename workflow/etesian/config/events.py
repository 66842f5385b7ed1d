"""Settings of events: the times and sites at which a field is extreme."""

import re
import reprlib
from collections.abc import Iterator
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from etesian.config.base import (
    SECONDS,
    Duration,
    Inputs,
    Months,
    MonthsUsed,
    Name,
    Names,
    Node,
    Period,
    Reference,
    Settings,
    seconds,
    union_of_months,
    widened,
)
from etesian.config.definitions import Method

LEAST_TAIL = 0.0001
"""In percent."""
WIDEST_WINDOW = 91
"""In days."""
_AMOUNT = re.compile(r"([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)\s*((?:[^\W\d]|[°℃]).{0,39})?")
_OF_A_FIELD = ("above", "below", "base", "window", "anomaly", "detrend", "area_mean")


class Amount(NamedTuple):
    number: float
    units: str
    """Empty for those of the field."""

    @classmethod
    def of(cls, value: float | str) -> Amount:
        number, _, units = str(value).partition(" ")
        return cls(float(number), units)

    def in_words(self, units: str = "") -> str:
        return f"{self.number:g} {self.units or units}".strip().removesuffix(" 1")


def _amount(value: Any, otherwise: str = "") -> float | str:
    if not (match := _AMOUNT.fullmatch(str(value).strip().replace("−", "-"))):
        raise ValueError(
            f"write {reprlib.repr(value)} as a number, with its units unless they are the field's{otherwise}"
        )
    if abs(number := float(match[1])) > 1e38:
        raise ValueError(f"{match[1][:40]} is larger than any value that a field can hold; check the exponent")
    return f"{number:.12g} {match[2]}" if match[2] else number


def _limit(value: Any) -> float | str:
    text = str(value).strip().lower()
    if not re.fullmatch(r"p\d+(\.\d+)?", text):
        return _amount(value, ", or as a percentile such as p98")
    if not LEAST_TAIL <= float(text[1:]) <= 100 - LEAST_TAIL:
        raise ValueError(f"{text[:40]} is not a percentile from p{LEAST_TAIL:g} to p{100 - LEAST_TAIL:g}")
    return f"p{float(text[1:]):.10g}"


def _centred(window: str) -> str:
    days = seconds(window) / SECONDS["d"]
    if days % 2 != 1 or days > WIDEST_WINDOW:
        raise ValueError(f"{window} must be an odd number of days up to {WIDEST_WINDOW}, such as 5d or 15d")
    return window


def _share(value: Any) -> Any:
    match = re.fullmatch(r"(\d+\.?\d*) *%", value) if isinstance(value, str) else None
    return float(match[1]) / 100 if match else value


Limit = Annotated[float | str, BeforeValidator(_limit)]


class Base(Period):
    at_least: Annotated[float | str, BeforeValidator(_amount)] | None = Field(
        None, description="Only values this large count for the percentile, as 1 mm does for wet days."
    )


class Extent(Settings):
    of: Name = Field(description="The events whose spread is measured.")
    at_least: Annotated[float, Field(gt=0, le=1), BeforeValidator(_share)] = Field(
        description="The share of the observed area or stations that they must cover, such as 0.2."
    )


class EventsNode(Node):
    refers = {"field": "fields", "all_of": "events", "any_of": "events"}
    reads = ("weights",)
    definition = Method(
        "analysis.events.finding:find_events",
        "The events {name} are {definition}. {episodes}",
        files="spells.csv spells_by_year.csv spells_by_month.csv spell_periods.csv series.nc "
        "threshold_by_day.csv threshold_by_day.nc",
        reader="sources.derived.weights:read_for",
        needs_workspace=True,
    )
    is_named_in_result = True  # their series is
    field: Name | None = Field(None, description="The field whose extremes these are.")
    all_of: Names | None = Field(None, description="In place of `field`: other events that must all hold.")
    any_of: Names | None = Field(None, description="In place of `field`: other events of which one must hold.")
    extent: Extent | None = Field(None, description="In place of `field`: the steps when other events are widespread.")
    lasting: Duration | None = Field(None, description="Keep only spells at least this long, such as 24h.")
    merge_gap: Duration | None = Field(None, description="First join spells across observed breaks up to this long.")
    above: Limit | None = Field(None, description="A number, as in `25 m/s`, or `p98` for each site's own percentile.")
    below: Limit | None = Field(None, description="A number, as in `0 degC`, or `p5` for each site's own percentile.")
    base: Base | None = Field(None, description="What gives the percentile, and an anomaly's seasonal cycle.")
    window: Annotated[Duration, AfterValidator(_centred)] | None = Field(
        None, description="Take the percentile for each calendar day, from so many days around it, such as 5d."
    )
    anomaly: bool = Field(False, description="First remove each site's seasonal and daily cycle.")
    detrend: Literal["linear"] | None = Field(None, description="First remove each site's trend; its mean stays.")
    months: Months | None = Field(None, description="Months in which events count; the percentile stays.")
    area_mean: bool = Field(False, description="Use the field's area-weighted mean, as one series.")
    separation: Duration | None = Field(
        None, description="Events further apart are separate episodes; by default a day, or any break between spells."
    )
    severity: Literal["excess", "cubed", "value"] | None = Field(
        None, description="What an episode adds up; by default cubed for wind, value for losses, and else excess."
    )
    weights: str | None = Field(None, description="Assets or people, to weigh severity: a NetCDF map, or a CSV.")
    weights_variable: str | None = Field(None, description="Variable or column of the weights.")

    @model_validator(mode="after")
    def _one_limit(self) -> Self:
        if len(given := [key for key in ("field", "all_of", "any_of", "extent") if getattr(self, key)]) != 1:
            raise ValueError("give exactly one of field, all_of, any_of and extent")
        if not self.field:
            if misplaced := [
                key for key in _OF_A_FIELD if getattr(self, key) is not None and getattr(self, key) is not False
            ]:
                raise ValueError(f"with {given[0]}, {misplaced[0]} belongs to the events that it names")
            return self
        if (self.above is None) == (self.below is None):
            raise ValueError("give exactly one of above and below")
        return self

    @model_validator(mode="after")
    def _base_has_a_use(self) -> Self:
        base = self.base or Base()
        if self.percentile is None and (self.window or base.at_least is not None):
            key = "window" if self.window else "base.at_least"
            raise ValueError(f"{key} shapes a percentile, but the limit is a number; remove it, or write one as p90")
        if self.base and self.percentile is None and not self.anomaly:
            raise ValueError("base narrows a percentile, but the limit is a number; remove base")
        if self.window and base.months:
            raise ValueError("with a window, each day has its own percentile; remove base.months, and set months")
        if base.at_least is not None and (self.anomaly or self.detrend):
            raise ValueError("base.at_least picks observed values, which anomaly and detrend would shift; remove one")
        if self.anomaly and base.months and set(self.months or range(1, 13)) - set(base.months):
            raise ValueError("an anomaly needs a base in every month that counts; set months, or remove base.months")
        if self.weights and (self.area_mean or self.extent):
            raise ValueError("weights are for the sites of an episode, and these events are one series; remove them")
        if self.weights_variable and not self.weights:
            raise ValueError("weights_variable names a part of the file in weights; give that too")
        return self

    @property
    def parts(self) -> list[str]:
        """The events that these combine."""
        return self.all_of or self.any_of or []

    def references(self) -> Iterator[Reference]:
        yield from super().references()
        if self.extent:
            yield "extent.of", "events", self.extent.of

    def arguments(self, inputs: Inputs) -> dict[str, Any]:
        named = [self.extent.of] if self.extent else self.parts
        field = inputs["fields"][self.field] if self.field else None
        return {"field": field, "parts": {name: inputs["events"][name] for name in named}}

    @property
    def is_plain(self) -> bool:
        """Whether a step is an event by its own value alone."""
        return not (self.parts or self.has_spells)

    @property
    def has_spells(self) -> bool:
        """Whether the user has said what makes one."""
        return bool(self.lasting or self.merge_gap)

    @property
    def sign(self) -> int:
        return 1 if self.below is None else -1

    def rule_in_words(self) -> str:
        if self.extent:
            return f"{self.extent.of} at {100 * self.extent.at_least:g}% of the sites or more"
        if self.parts:
            return (" and " if self.all_of else " or ").join(self.parts)
        return f"{self.field} {'above' if self.sign > 0 else 'below'} {self.limit}"

    def spells_in_words(self) -> list[str]:
        return [f"across breaks of {self.merge_gap}"] * bool(self.merge_gap) + [f"lasting {self.lasting}"] * bool(
            self.lasting
        )

    def in_words(self) -> str:
        marks = {"anomaly": self.anomaly, "detrended": self.detrend, f"window {self.window}": self.window}
        return ", ".join(
            [self.rule_in_words(), *(word for word, applies in marks.items() if applies), *self.spells_in_words()]
        )

    @property
    def months_fitted(self) -> MonthsUsed:
        """Those that give the trend and the seasonal cycle."""
        if self.percentile is None or self.window:
            return union_of_months(self.months)
        return union_of_months(self.months, self.base.months if self.base else None)

    def months_read(self, study: Any, field: str) -> MonthsUsed:
        return widened(self.months_fitted, self.days_each_side * SECONDS["d"])

    @property
    def days_each_side(self) -> int:
        return seconds(self.window or "0s") // SECONDS["d"] // 2

    @property
    def limit(self) -> float | str:
        if self.extent:
            return self.extent.at_least
        limit = self.below if self.above is None else self.above
        assert limit is not None
        return limit

    @property
    def percentile(self) -> float | None:
        return float(str(self.limit)[1:]) if self.field and str(self.limit).startswith("p") else None
