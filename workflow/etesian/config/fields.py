"""Settings of fields: a variable over time on sites."""

from collections.abc import Iterator
from datetime import date, datetime
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from etesian.config.base import (
    Area,
    Count,
    Duration,
    FirstDay,
    Hours,
    LastDay,
    Name,
    Node,
    Period,
    Reference,
    Seed,
    Settings,
    listed,
    seconds,
)
from etesian.config.definitions import Reader
from etesian.config.era5 import past_kind
from etesian.errors import StudyError

Texts = Annotated[list[str], BeforeValidator(listed), Field(min_length=1)]
LOWPASS_REACH = 10
"""Cutoff periods, over which the filter's memory dies away."""
USUAL_TURBINE = "V112/3075"
MAX_GENERATED = 10_000_000
"""Points, and likewise steps, of a synthetic field."""


def _date_as_text(value: Any) -> Any:
    return value.isoformat() if isinstance(value, date) else value


def _number(text: str) -> str:
    float(text)
    return text


def is_url(path: str) -> bool:
    return path.startswith(("http://", "https://", "gs://"))


def is_zarr_url(path: str) -> bool:
    return is_url(path) and ".zarr" in path


class BaseField(Node, Period):
    is_only_forecast: ClassVar[bool] = False
    lenders: ClassVar[tuple[str, ...]] = ("onto", "over")
    """The keys that name a record even where this is a forecast."""
    depends_on_date: ClassVar[bool] = False
    """Whether the same input gives other values on another day."""
    source: str
    area: Area | None = Field(None, description="Box of north, south, west and east, edges included.")
    stride: Count = Field(1, description="Keep every n-th grid point in both directions.")
    hours: Hours | None = Field(None, description="Hours of the day in which the steps to keep begin, UTC.")
    daily: Literal["mean", "min", "max", "sum"] | None = Field(None, description="Reduce to daily values.")
    every: Duration | None = Field(
        None, description="Reduce to means over this long, such as 1h, stamped at their start."
    )
    daily_coverage: float = Field(1, gt=0, le=1, description="Share of its steps that a day, or such a period, needs.")
    total: Duration | None = Field(
        None, description="Then sum this long a stretch that ends with each step, such as 3d."
    )
    lowpass: Duration | None = Field(None, description="Then apply a Butterworth low-pass with this cutoff period.")
    rolling: Duration | None = Field(None, description="Then take the centred mean over this long.")
    units: str | None = Field(None, description="Units to convert to; if the source states none, its units.")
    source_units: str | None = Field(None, description="Units of the source, in place of what it states.")
    accumulated: Duration | Literal["since-midnight", "since-start", False] | None = Field(
        None, description="Each value is a total over this long, ending at its stamp; or a running total."
    )
    kind: Literal["instant", "mean", "total", "max", "min"] | None = Field(
        None, description="What a value is of its step, in place of what the source states."
    )
    stamp: Literal["start", "middle", "end"] | None = Field(
        None, description="Where in its step each time lies, in place of the source's bounds."
    )
    circular: bool | None = Field(None, description="Values are directions; by default, if the source says so.")

    @model_validator(mode="after")
    def _reductions_fit(self) -> Self:
        if self.every and (self.daily or 86400 % seconds(self.every)):
            raise ValueError(f"every is {self.every}, but must divide a day, and cannot go with daily")
        if self.circular and (self.rolling or self.lowpass):
            raise ValueError("directions have no rolling mean or lowpass; take that of the wind's components")
        if self.circular and self.total:
            raise ValueError("directions have no total; remove it")
        if self.circular and self.daily not in (None, "mean"):
            raise ValueError(f"directions have no daily {self.daily}; use daily: mean")
        return self

    @property
    def is_remote(self) -> bool:
        """Whether it is downloaded month by month."""
        return False

    def forecast_parts(self) -> list[str]:
        """Where it is a forecast field: the fields that it names and that are then forecasts too."""
        return [name for key, _, name in self.references() if key not in self.lenders]

    def forecast_code(self) -> str:
        """What opens it as a forecast field."""
        if self.is_only_forecast:
            return self.definition.code
        if self.source == "files" and not self.is_remote:
            return "sources.forecasts.files:open_files"
        if not self.forecast_parts():
            raise StudyError(
                f"source {self.source} has no starts and leads; take a forecast from files, ecmwf-open-data "
                "or analogues"
            )
        return "sources.forecasts.derived:DerivedForecasts"

    @property
    def uses_bounds(self) -> bool:
        """Whether the source's own word on the steps' spans counts."""
        return self.stamp is None and self.accumulated is not False and self.kind != "instant"

    def choices(self) -> dict[str, Any]:
        """The settings that decide its values, without the names of its inputs.

        Defaults are left out, so that a new setting renames nothing that is stored.
        """
        return self.model_dump(mode="json", exclude_defaults=True, exclude={*self.refers, *self.reads})


class GriddedField(BaseField):
    """A source that the reader of gridded files serves, directly or from downloads."""

    variable: str = Field(description="Name of the variable.")
    level: float | None = Field(None, description="Pressure level in hPa, or height in m.")
    select: dict[str, Annotated[float | str, BeforeValidator(_date_as_text)]] = Field(
        {}, description="One value for each further dimension, or a forecast's `lead` or `start`."
    )
    missing: Annotated[list[float] | None, BeforeValidator(listed)] = Field(
        None, description="Codes for no value; `[]` says that there are none."
    )
    replace: dict[Annotated[str, AfterValidator(_number)], float] = Field({}, description="Numbers to read as others.")
    overlap: Literal["refuse", "first", "last"] = Field(
        "refuse", description="Which file wins where two give different values for one time."
    )


class FilesField(GriddedField):
    reads = ("path",)
    definition = Reader("sources.gridded.files:open_files", selects_sites=True)
    source: Literal["files"]
    path: Texts = Field(description="NetCDF, GRIB or Zarr: paths, globs or URLs; `{year}` is filled in.")
    sparse: bool = Field(False, description="Read a Zarr store's absent chunks as its fill value, not as an error.")

    @model_validator(mode="after")
    def _downloads_are_bounded(self) -> Self:
        for path in filter(is_url, self.path):
            if ("{year}" in path or is_zarr_url(path)) and not (self.start and self.end):
                raise ValueError("give start and end, to say which years to download")
            if is_zarr_url(path) and len(self.path) > 1:
                raise ValueError("a Zarr URL must be the only path")
        return self

    @property
    def is_remote(self) -> bool:
        return is_zarr_url(self.path[0])


class ArchiveField(FilesField):
    """Public ERA5 copies in Zarr, which need no account."""

    definition = Reader("sources.gridded.reanalysis:open_era5", selects_sites=True)
    source: Literal["arco", "weatherbench"]  # type: ignore[assignment]
    path: Texts = Field([], description="Another Zarr store than the archive's own.")

    @model_validator(mode="before")
    @classmethod
    def _default_path(cls, raw: dict) -> dict:
        return {"path": ARCHIVES[raw["source"]], **raw}


ARCHIVES = {
    "arco": "gs://gcp-public-data-arco-era5/ar/full_37-1h-0p25deg-chunk-1.zarr-v3",
    "weatherbench": (
        "gs://weatherbench2/datasets/era5/1959-2023_01_10-6h-240x121_equiangular_with_poles_conservative.zarr"
    ),
}

PRESSURE_LEVELS = (1, 2, 3, 5, 7, 10, 20, 30, 50, 70, *range(100, 250, 25), *range(250, 750, 50))
PRESSURE_LEVELS += tuple(range(750, 1001, 25))
_UPPER_AIR = ("geopotential", "temperature", "u_component_of_wind", "v_component_of_wind")


class Era5Field(GriddedField):
    definition = Reader("sources.gridded.reanalysis:open_era5", selects_sites=True)
    source: Literal["era5"]
    start: FirstDay = Field(description="First day, month or year.")
    end: LastDay = Field(description="Last day, month or year, all of it.")

    @model_validator(mode="after")
    def _exists_in_era5(self) -> Self:
        if self.start < "1940":
            raise ValueError(f"start is {self.start}, but ERA5 begins in 1940")
        if self.level is None and self.variable in _UPPER_AIR:
            raise ValueError(f"{self.variable} needs a pressure level, such as level: 500")
        if self.level is not None and self.level not in PRESSURE_LEVELS:
            raise ValueError(f"level {self.level:g} is not one of ERA5's, in hPa: {PRESSURE_LEVELS}")
        kind, hours = past_kind(self.variable), self.hours or range(24)
        following = sum((hour + 1) % 24 in hours for hour in hours)
        if kind in ("total", "max", "min") and self.daily and len(hours) > 1 and 2 * following < len(hours):
            raise ValueError(
                f"each value of {self.variable} covers one hour, so the daily {self.daily} of hours {hours} would miss "
                "the rest; remove hours"
            )
        return self

    @property
    def is_remote(self) -> bool:
        return True


class TableTimes(Settings):
    """How to read a table's text and times."""

    time: Texts = Field(["time"], description="Column of times, or several that are read as one.")
    date_order: Literal["dmy", "mdy", "ymd"] | None = Field(None, description="How to read 01/02/03.")
    time_format: str | None = Field(None, description="A strptime format, for any other spelling.")
    timezone: str | None = Field(
        None, description="Zone of times without an offset, such as Europe/Brussels; the header's, or else UTC."
    )
    columns: Texts | None = Field(None, description="Names of the columns, for a table without a header.")
    sheet: str | None = Field(None, description="Which sheet of a workbook to read.")
    where: dict[str, Texts] = Field({}, description="Keep only rows with these values, such as {ELEMENT: PRCP}.")
    encoding: str = Field("utf-8-sig", description="Text encoding, such as latin-1.")


class TableField(BaseField, TableTimes):
    reads = ("path", "sites")
    definition = Reader("sources.tables.table:open_table", version=3, selects_sites=True, memory_factor=25)
    source: Literal["table"]
    path: Texts = Field(description="CSV or Excel files: paths or globs, also gzipped or zipped.")
    variable: str | None = Field(None, description="Column of values; in a wide table, only a label.")
    station: str | None = Field(None, description="Column of stations; `station` if there is one.")
    wide: bool = Field(False, description="Each column beside the time is a station.")
    sites: str | None = Field(None, description="CSV that gives each station's lat and lon.")
    site_columns: dict[Literal["station", "lat", "lon"], str] = Field(
        {}, description="Other names for the columns of `sites`."
    )
    decimal: Literal[".", ","] | None = Field(None, description="Decimal mark, where 1,234 is ambiguous.")
    missing: Annotated[list[float | str] | None, BeforeValidator(listed)] = Field(
        None, description="Numbers and words that stand for no value; `[]` says that there are no codes."
    )
    replace: dict[str, float] = Field(
        {}, description="Words and numbers to read as others, such as {T: 0} for a trace."
    )
    flags: dict[str, Texts] = Field({}, description="Columns of quality flags, each with the flags of good values.")
    absent: Literal[0, "missing"] | None = Field(None, description="What a step is that the table does not list.")
    duplicates: Literal["refuse", "sum", "mean", "max"] = Field(
        "refuse", description="What to do with several values for one time and station."
    )
    factor: float = Field(1, description="Multiplies the values, as for tenths or tens of a unit.")

    @model_validator(mode="after")
    def _a_counter_is_not_zero(self) -> Self:
        if self.absent == 0 and self.accumulated in ("since-midnight", "since-start"):
            raise ValueError("a running total is not 0 where a row is lacking; remove absent")
        return self


class SyntheticField(BaseField):
    definition = Reader("sources.synthetic:open_synthetic", selects_sites=True)
    source: Literal["synthetic"]
    variable: Literal[
        "pressure",
        "height",
        "temperature",
        "wind_speed",
        "wind_u",
        "wind_v",
        "radiation",
        "current_u",
        "current_v",
        "precipitation",
        "regime",
    ] = Field(description="What to generate; `regime` is the planted truth.")
    area: Area = Field(Area(north=60, south=30, west=-20, east=30), description="Box that the grid spans.")
    start: FirstDay = Field("2001-01-01", description="First day, month or year.")
    end: LastDay = Field("2010-12-31", description="Last day, month or year, all of it.")
    shape: tuple[Count, Count] = Field((21, 31), description="Grid points north to south and west to east.")
    step: Duration = Field("1d", description="Time step; it must divide a day.")
    regimes: int = Field(4, ge=1, le=12, description="Number of planted regimes.")
    persistence: float = Field(6, ge=1, description="Mean length of a regime, in days.")
    gaps: float = Field(0, ge=0, lt=1, description="Share of the values that are missing.")
    noise: float = Field(0.35, ge=0, description="Strength of the red noise, relative to the regimes.")
    seed: Seed = Field(0, description="Fields with one seed, regimes and persistence share their weather.")

    @model_validator(mode="after")
    def _step_divides_a_day(self) -> Self:
        if 86400 % seconds(self.step):
            raise ValueError(f"step {self.step} must divide a day, as 30min, 6h or 1d do")
        if self.shape[0] * self.shape[1] > MAX_GENERATED:
            raise ValueError(f"shape {list(self.shape)} has more than {MAX_GENERATED:,} points")
        if len(self.years or []) * 366 * 86400 // seconds(self.step) > MAX_GENERATED:
            raise ValueError(f"start, end and step give more than {MAX_GENERATED:,} steps")
        return self


class CopyField(BaseField):
    """Another field, with further selection, daily values or other units."""

    refers = {"field": "fields"}
    definition = Reader("sources.derived.mapped:open_copy")
    source: Literal["field"]
    field: Name = Field(description="The field to start from.")


class WindField(BaseField):
    refers = {"u": "fields", "v": "fields"}
    definition = Reader("sources.derived.combined:wind")
    source: Literal["speed", "direction"]
    u: Name = Field(description="Field of the eastward or x component.")
    v: Name = Field(description="Field of the northward or y component.")
    components: Literal["earth", "grid"] | None = Field(
        None, description="On a rotated or projected grid: which axes the components follow."
    )


class ComponentField(BaseField):
    refers = {"direction": "fields", "speed": "fields"}
    definition = Reader("sources.derived.combined:component")
    source: Literal["eastward", "northward"]
    direction: Name = Field(description="Field of the direction that the wind comes from, in degrees.")
    speed: Name | None = Field(None, description="Field of its speed; 1 without one.")


class RegridField(BaseField):
    refers = {"field": "fields", "onto": "fields"}
    definition = Reader("sources.derived.mapped:open_regridded")
    source: Literal["regrid"]
    field: Name = Field(description="The field to interpolate.")
    onto: Name = Field(description="The field whose sites it gets.")
    method: Literal["linear", "nearest"] = Field("linear", description="Interpolation.")


class MeanField(BaseField):
    refers = {"field": "fields"}
    reads = ("shape", "weights")
    definition = Reader("sources.derived.means:weighted_mean", selects_sites=True)
    source: Literal["mean"]
    field: Name = Field(description="The field to average.")
    shape: str | None = Field(None, description="GeoJSON file of the polygons to average over.")
    where: dict[str, str] = Field({}, description="Properties that pick polygons, such as {name: Belgium}.")
    weights: str | None = Field(None, description="NetCDF map, or CSV of lat, lon and weight.")
    weights_variable: str | None = Field(None, description="Variable or column of the weights.")
    coverage: float = Field(0.5, gt=0, le=1, description="Share of the weight that a step needs.")


class SumField(BaseField):
    definition = Reader("sources.derived.combined:weighted_sum")
    source: Literal["sum"]
    terms: dict[Name, float] = Field(min_length=1, description="Fields and their factors, as for residual load.")
    first: Name | None = Field(None, description="The term whose units the sum takes; the one written first.")

    @model_validator(mode="before")
    @classmethod
    def _remember_the_first(cls, raw: dict) -> dict:
        """Keys lose their order on the way to a job."""
        terms = raw.get("terms")
        return raw | {"first": next(iter(terms))} if isinstance(terms, dict) and terms and not raw.get("first") else raw

    @model_validator(mode="after")
    def _first_is_a_term(self) -> Self:
        if self.first not in self.terms:
            raise ValueError(f"first is '{self.first}', which is not among the terms; choose from {list(self.terms)}")
        return self

    @property
    def in_order(self) -> list[str]:
        return sorted(self.terms, key=lambda name: (name != self.first, name))

    def references(self) -> Iterator[Reference]:
        return ((f"terms.{name}", "fields", name) for name in self.in_order)

    def choices(self) -> dict[str, Any]:
        return super().choices() | {"terms": [self.terms[name] for name in self.in_order], "first": None}


class RatioField(BaseField):
    refers = {"field": "fields", "over": "fields"}
    definition = Reader("sources.derived.combined:quotient")
    depends_on_date = True
    source: Literal["ratio"]
    field: Name = Field(description="The numerator, such as output.")
    over: Name = Field(
        description="The denominator, such as capacity. If its steps are coarser, each holds until the next."
    )


class WindPowerField(BaseField):
    refers = {"speed": "fields"}
    reads = ("curve",)
    definition = Reader("sources.derived.power:wind_power", version=2)
    source: Literal["wind-power"]
    speed: Name = Field(description="Field of wind speed.")
    height: float | None = Field(None, gt=0, description="Height of that wind in m; its own, or else 100.")
    hub_height: float = Field(100, gt=0, description="Height of the hub, in m.")
    turbine: str = Field(USUAL_TURBINE, description="A turbine type of windpowerlib.")
    curve: str | None = Field(None, description="In place of `turbine`: a table with the columns speed and power.")
    smoothing: float = Field(0, ge=0, le=5, description="For a fleet: the standard deviation of its winds, in m/s.")
    cut_out: bool = Field(False, description="Shut down in storms, which then look like calms; else keep full output.")
    losses: float = Field(0.1, ge=0, lt=1, description="Share lost to wakes and outages.")

    @model_validator(mode="after")
    def _one_curve(self) -> Self:
        if self.curve and self.turbine != USUAL_TURBINE:
            raise ValueError("give turbine or curve, not both")
        return self


class SolarPowerField(BaseField):
    refers = {"radiation": "fields", "temperature": "fields"}
    definition = Reader("sources.derived.power:solar_power")
    depends_on_date = True
    source: Literal["solar-power"]
    radiation: Name = Field(description="Field of downward shortwave radiation at the surface.")
    temperature: Name | None = Field(None, description="Field of air temperature; 15 °C without one.")
    tilt: float = Field(30, ge=0, le=90, description="Of the panels, in degrees.")
    azimuth: float | None = Field(
        None, ge=0, le=360, description="Clockwise from north; toward the equator by default."
    )
    losses: float = Field(0.14, ge=0, lt=1, description="Share lost in the system.")


def _start_of_run(value: Any) -> str:
    if str(value).lower() == "latest":
        return "latest"
    try:
        start = datetime.fromisoformat(str(value))
    except ValueError:
        raise ValueError(f"write {str(value)[:40]} as latest, or as a start such as 2027-01-05T12") from None
    if start.utcoffset() or start.hour % 6 or start.minute or start.second:
        raise ValueError(f"ensembles start at 00, 06, 12 and 18 UTC, and not at {value}")
    return f"{start:%Y-%m-%dT%H}"


def _server(server: str) -> str:
    if server not in ("ecmwf", "aws", "azure", "google") and not server.startswith(("http://", "https://")):
        raise ValueError("choose ecmwf, aws, azure or google, or give the URL of a mirror")
    return server.rstrip("/")


class OpenDataField(GriddedField):
    definition = Reader("sources.forecasts.files:open_files", selects_sites=True)
    is_only_forecast = True
    source: Literal["ecmwf-open-data"]
    variable: str = Field(pattern=r"^\w{1,20}$", description="ECMWF's short name, such as msl, gh, 2t, 100u or tp.")
    model: Literal["ifs", "aifs"] = Field("ifs", description="Whose ensemble.")
    date: Annotated[str, BeforeValidator(_start_of_run)] = Field(
        "latest", description="The start to fetch, such as 2027-01-05T12. Those fetched earlier stay."
    )
    cycles: Annotated[list[Literal[0, 6, 12, 18]], BeforeValidator(listed), Field(min_length=1)] = Field(
        [0, 12], description="The hours, UTC, among whose starts `latest` picks."
    )
    lead: Duration = Field("15d", description="The last lead, up to 15d.")
    step: Literal["3h", "6h", "12h", "24h"] = Field("6h", description="Between leads; 3h holds for the IFS's first 6d.")
    members: int = Field(51, ge=1, le=51, description="How many, the control run among them.")
    server: Annotated[str, AfterValidator(_server)] = Field(
        "ecmwf", description="`ecmwf`, its mirrors `aws`, `azure` and `google`, or a URL."
    )

    @model_validator(mode="after")
    def _is_published(self) -> Self:
        is_short = self.model == "ifs" and any(hour % 12 for hour in self.hours_of_starts)
        if seconds(self.lead) > seconds(longest := "6d" if is_short else "15d"):
            raise ValueError(f"lead is {self.lead}, but these starts reach only to {longest}; shorten it")
        return self

    @property
    def hours_of_starts(self) -> list[int]:
        return list(self.cycles) if self.date == "latest" else [int(self.date[-2:])]

    @property
    def steps(self) -> list[int]:
        """In hours."""
        hours = range(0, seconds(self.lead) // 3600 + 1, seconds(self.step) // 3600)
        return [hour for hour in hours if hour % 6 == 0 or (self.model == "ifs" and hour <= 144)]

    def choices(self) -> dict[str, Any]:
        return {key: value for key, value in super().choices().items() if key not in ("date", "cycles", "server")}


class AnalogueField(BaseField):
    refers = {"field": "fields", "like": "fields"}
    definition = Reader("sources.forecasts.analogues:AnalogueForecasts", selects_sites=True)
    is_only_forecast = True
    lenders = ("field", "like")
    source: Literal["analogues"]
    field: Name = Field(description="The record. Each member is what followed a like step of another year.")
    like: Name | None = Field(None, description="The field by which steps are alike; `field` by default.")
    members: int = Field(11, ge=1, le=200, description="How many analogues.")
    lead: Duration = Field("14d", description="The last lead.")
    spacing: Duration = Field("1d", description="Between starts.")


FieldNode = Annotated[
    FilesField
    | ArchiveField
    | Era5Field
    | TableField
    | SyntheticField
    | CopyField
    | WindField
    | ComponentField
    | RegridField
    | SumField
    | RatioField
    | WindPowerField
    | SolarPowerField
    | MeanField
    | OpenDataField
    | AnalogueField,
    Field(discriminator="source"),
]
