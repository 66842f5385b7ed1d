"""What every node's settings share."""

import calendar
import math
import re
import reprlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Annotated, Any, ClassVar, Literal, Self, get_args

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema, model_validator

from etesian.config.seasons import month_numbers

Reference = tuple[str, str, str]
"""The key that holds a name, the kind of node that it names, and the name."""
Inputs = Mapping[str, Mapping[str, Any]]
"""Fields and earlier results, by kind and name."""
FORECAST_FIELDS = "forecast fields"
"""Their kind among the inputs."""
MonthsUsed = tuple[int, ...] | None
"""None for all."""


def union_of_months(*groups: Iterable[int] | None) -> MonthsUsed:
    months = {month for group in groups for month in group or range(1, 13)}
    return tuple(sorted(months)) if len(months) < 12 else None


def models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from models_in(argument)


def _safe_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,79}", name):
        raise ValueError(f"{name!r} becomes a folder name: use up to 80 letters, digits, '_', '-' and '.'")
    return name


def listed(value: Any) -> Any:
    return value if value is None or isinstance(value, list | tuple) else [value]


def fixed(k: int | str) -> int | None:
    """None for `auto`."""
    return None if isinstance(k, str) else k


def _day(value: Any, last: bool) -> str:
    """ISO text rather than a date, since 30 February exists in some calendars."""
    match = re.fullmatch(r"(\d{4})(?:-(\d\d?)(?:-(\d\d?))?)?", str(value))
    if not match:
        raise ValueError(f"write {str(value)[:40]} as a day such as 1989-01-31, a month (1989-01) or a year")
    year, month = int(match[1]), int(match[2] or (12 if last else 1))
    length = max(30, calendar.monthrange(year, month)[1]) if 1 <= month <= 12 else 0
    day = int(match[3] or (length if last else 1))
    if not 1 <= day <= length:
        raise ValueError(f"{value} is not a date; write year-month-day")
    return f"{year:04}-{month:02}-{day:02}"


def _whole_day(value: Any) -> str:
    if str(value).count("-") != 2:
        raise ValueError(f"write {str(value)[:40]} as one day, such as 2010-01-04")
    return _day(value, last=False)


MAX_DAYS = 100_000
SECONDS = {"s": 1, "min": 60, "h": 3600, "d": 86400}


def seconds(duration: str) -> int:
    match = re.fullmatch(r"([+-]?\d+(?:\.\d+)?) *(s|min|h|d)(?:ours?|ays?|utes?)?", duration.lower())
    if not match:
        raise ValueError(f"write {duration!r} as a duration with its unit, such as 30min, 24h or 3d")
    length = float(match[1]) * SECONDS[match[2]]
    if abs(length) > MAX_DAYS * SECONDS["d"]:
        raise ValueError(f"{reprlib.repr(duration)} is longer than the limit of {MAX_DAYS:,} days")
    return round(length)


def widened(months: MonthsUsed, reach: float) -> MonthsUsed:
    """With those that lie up to `reach` seconds before or after them."""
    margin = min(6, math.ceil((reach + SECONDS["d"]) / (28 * SECONDS["d"]))) if reach else 0
    return months and union_of_months(
        (month + by - 1) % 12 + 1 for month in months for by in range(-margin, margin + 1)
    )


def _positive_duration(duration: str) -> str:
    if seconds(duration) <= 0:
        raise ValueError(f"{duration} must be longer than zero")
    return duration


def _sorted_set(values: list[int]) -> list[int]:
    return sorted(set(values))


Name = Annotated[str, AfterValidator(_safe_name)]
Names = Annotated[list[Name], BeforeValidator(listed), Field(min_length=1)]
FirstDay = Annotated[str, BeforeValidator(lambda value: _day(value, last=False))]
LastDay = Annotated[str, BeforeValidator(lambda value: _day(value, last=True))]
WholeDay = Annotated[str, BeforeValidator(_whole_day)]
Duration = Annotated[str, AfterValidator(_positive_duration)]
Count = Annotated[int, Field(ge=1, le=100_000)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Latitude = Annotated[float, Field(ge=-90, le=90)]
Longitude = Annotated[float, Field(ge=-360, le=360)]
Month = Annotated[int, Field(ge=1, le=12), WithJsonSchema({"type": ["integer", "string"], "minimum": 1, "maximum": 12})]
Hour = Annotated[int, Field(ge=0, le=23)]
Months = Annotated[list[Month], Field(min_length=1), BeforeValidator(month_numbers), AfterValidator(_sorted_set)]
Hours = Annotated[list[Hour], Field(min_length=1), BeforeValidator(listed), AfterValidator(_sorted_set)]
Warming = Annotated[
    Literal["separate", "keep"],
    Field(description="Whether a shift over years in the mean height or temperature is kept out of the patterns."),
]


class Settings(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        defer_build=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
    )


class Period(Settings):
    start: FirstDay | None = Field(None, description="First day, month or year.")
    end: LastDay | None = Field(None, description="Last day, month or year, all of it.")
    months: Months | None = Field(
        None, description="Calendar months to keep: 1 to 12, or by name, as `DJF` or `Nov-Mar`."
    )

    @model_validator(mode="after")
    def _runs_forward(self) -> Self:
        if self.start and self.end and self.start > self.end:
            raise ValueError(f"start {self.start} lies after end {self.end}")
        return self

    @property
    def years(self) -> range | None:
        return range(int(self.start[:4]), int(self.end[:4]) + 1) if self.start and self.end else None

    def calendar_months(self) -> list[tuple[int, int]]:
        """Each year and month of a period that has both ends."""
        assert self.start and self.end
        every = ((year, month) for year in self.years or [] for month in self.months or range(1, 13))
        return [(year, month) for year, month in every if self.start[:7] <= f"{year:04}-{month:02}" <= self.end[:7]]


class Area(Settings):
    north: Latitude
    south: Latitude
    west: Longitude
    east: Longitude

    @model_validator(mode="after")
    def _upright(self) -> Self:
        if self.south > self.north:
            raise ValueError(f"south {self.south:g} lies north of north {self.north:g}; swap them")
        return self

    @property
    def unbroken_east(self) -> float:
        """The eastern edge, counted onward from the western one across any seam."""
        return self.east + 360 if self.east < self.west else self.east


class Place(Settings):
    lat: Latitude = Field(description="In degrees north.")
    lon: Longitude = Field(description="In degrees east.")


def _names_in(value: Any) -> dict[str, str]:
    """A key holds one name, a list of them, or a mapping to them."""
    if isinstance(value, dict):
        return value
    return {name: name for name in listed(value)} if isinstance(value, str | list) else {}


class Node(Settings):
    definition: ClassVar[Any]
    """Its `Method`, or for a field its `Reader`."""

    refers: ClassVar[dict[str, str]] = {}
    """The keys that name other nodes, each with the kind that it names."""

    reads: ClassVar[tuple[str, ...]] = ()
    """The keys that name the user's files."""

    further_files: ClassVar[str] = ""
    """What it may write whatever its method."""

    is_named_in_result: ClassVar[bool] = False
    """Whether another name gives another result."""

    def references(self) -> Iterator[Reference]:
        for key, kind in self.refers.items():
            for name in _names_in(getattr(self, key)).values():
                yield key, kind, name

    def arguments(self, inputs: Inputs) -> dict[str, Any]:
        """For its code: under each key that names nodes, the one node or a dict of them."""
        arguments = {}
        for key, kind in self.refers.items():
            value = getattr(self, key)
            if named := {label: inputs[kind][name] for label, name in _names_in(value).items()}:
                arguments[key] = named[value] if isinstance(value, str) else named
        return arguments

    def months_read(self, study: Any, field: str) -> MonthsUsed:
        """What it reads of one of its fields, so that the rest need not be downloaded."""
        return union_of_months(getattr(self, "months", None))

    def modelled_fields(self) -> set[str]:
        """Those of its fields whose days may not be the observed days of the same date."""
        return set()

    def also_reads(self, study: Any) -> list[tuple[str, str]]:
        """The kinds and names of nodes that it needs through those that it names."""
        return []

    def forecast_fields(self) -> set[str]:
        """Those of its fields that it reads as forecasts, with starts and leads."""
        return set()

    def composites_read(self, study: Any) -> list[str]:
        """The classifications whose composites it needs."""
        return []

    @property
    def reader(self) -> str:
        """The code that opens the file which it `reads`."""
        return getattr(self.definition, "reader", "")

    def afterwards(self) -> list[str]:
        """Code that takes its result and what its `reader` gave, and returns the result to keep."""
        return []

    def file_patterns(self) -> Iterator[tuple[str, str]]:
        for key in self.reads:
            for pattern in listed(getattr(self, key)) or []:
                yield key, pattern


class SeededNode(Node):
    seed: Seed | None = Field(None, description="Random seed; the study's by default.")

    @property
    def random_seed(self) -> int:
        return self.seed or 0
