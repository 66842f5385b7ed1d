"""Settings of fields: a variable over time on sites."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from etesian.study.base import (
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

Texts = Annotated[list[str], BeforeValidator(listed), Field(min_length=1)]
LOWPASS_REACH = 10
"""Cutoff periods, over which the filter's memory dies away."""
MAX_GENERATED = 10_000_000
"""Points, and likewise steps, of a synthetic field."""


def is_url(path: str) -> bool:
    return path.startswith(("http://", "https://", "gs://"))


def is_zarr_url(path: str) -> bool:
    return is_url(path) and ".zarr" in path


class BaseField(Node, Period):
    source: str
    area: Area | None = Field(None, description="Box of north, south, west and east, edges included.")
    stride: Count = Field(1, description="Keep every n-th grid point in both directions.")
    hours: Hours | None = Field(None, description="Hours of the day to keep, UTC.")
    daily: Literal["mean", "min", "max", "sum"] | None = Field(None, description="Reduce to daily values.")
    every: Duration | None = Field(
        None, description="Reduce to means over this long, such as 1h, stamped at their start."
    )
    daily_coverage: float = Field(1, gt=0, le=1, description="Share of its steps that a day, or such a period, needs.")
    lowpass: Duration | None = Field(None, description="Then apply a Butterworth low-pass with this cutoff period.")
    rolling: Duration | None = Field(None, description="Then take the centred mean over this long.")
    units: str | None = Field(None, description="Units to convert to; if the source states none, its units.")
    source_units: str | None = Field(None, description="Units of the source, in place of what it states.")
    accumulated: Duration | Literal["since-midnight", False] | None = Field(
        None, description="Each value is a total over this long, ending at its stamp. Known for ERA5."
    )
    circular: bool = Field(False, description="Values are directions in degrees.")

    @model_validator(mode="after")
    def _reductions_fit(self) -> Self:
        if self.every and (self.daily or 86400 % seconds(self.every)):
            raise ValueError(f"every is {self.every}, but must divide a day, and cannot go with daily")
        if self.circular and (self.rolling or self.lowpass):
            raise ValueError("directions have no rolling mean or lowpass; take that of the wind's components")
        if self.circular and self.daily not in (None, "mean"):
            raise ValueError(f"directions have no daily {self.daily}; use daily: mean")
        return self

    @property
    def is_remote(self) -> bool:
        """Whether it is downloaded month by month."""
        return False

    def choices(self) -> dict[str, Any]:
        """The settings that decide its values, without the names of its inputs.

        Defaults are left out, so that a new setting renames nothing that is stored.
        """
        return self.model_dump(mode="json", exclude_defaults=True, exclude={*self.refers, *self.reads})


class GriddedField(BaseField):
    """A source that the reader of gridded files serves, directly or from downloads."""

    variable: str = Field(description="Name of the variable.")
    level: float | None = Field(None, description="Pressure level in hPa, or height in m.")
    select: dict[str, float | str] = Field({}, description="One value for each further dimension.")
    missing: Annotated[list[float], BeforeValidator(listed)] = Field([], description="Codes for no value.")
    overlap: Literal["refuse", "first", "last"] = Field(
        "refuse", description="Which file wins where two give different values for one time."
    )


class FilesField(GriddedField):
    reads = ("path",)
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

    source: Literal["arco", "weatherbench"]  # type: ignore[assignment]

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
        return self

    @property
    def is_remote(self) -> bool:
        return True


class TableTimes(Settings):
    """How to read a table's text and times."""

    time: Texts = Field(["time"], description="Column of times, or several that are read as one.")
    date_order: Literal["dmy", "mdy", "ymd"] | None = Field(None, description="How to read 01/02/03.")
    time_format: str | None = Field(None, description="A strptime format, for any other spelling.")
    timezone: str = Field("UTC", description="Zone of times without an offset, such as Europe/Brussels.")
    encoding: str = Field("utf-8-sig", description="Text encoding, such as latin-1.")


class TableField(BaseField, TableTimes):
    reads = ("path", "sites")
    source: Literal["table"]
    path: Texts = Field(description="CSV files: paths or globs, also gzipped.")
    variable: str | None = Field(None, description="Column of values; in a wide table, only a label.")
    station: str | None = Field(None, description="Column of stations; `station` if there is one.")
    wide: bool = Field(False, description="Each column beside the time is a station.")
    sites: str | None = Field(None, description="CSV that gives each station's lat and lon.")
    site_columns: dict[Literal["station", "lat", "lon"], str] = Field(
        {}, description="Other names for the columns of `sites`."
    )
    decimal: Literal[".", ","] | None = Field(None, description="Decimal mark, where 1,234 is ambiguous.")
    missing: Annotated[list[float | str], BeforeValidator(listed)] = Field(
        [], description="Numbers and words that stand for no value."
    )
    factor: float = Field(1, description="Multiplies the values, as for tenths or tens of a unit.")


class SyntheticField(BaseField):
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
    source: Literal["field"]
    field: Name = Field(description="The field to start from.")


class WindField(BaseField):
    refers = {"u": "fields", "v": "fields"}
    source: Literal["speed", "direction"]
    u: Name = Field(description="Field of the eastward or x component.")
    v: Name = Field(description="Field of the northward or y component.")
    components: Literal["earth", "grid"] | None = Field(
        None, description="On a rotated or projected grid: which axes the components follow."
    )


class ComponentField(BaseField):
    refers = {"direction": "fields", "speed": "fields"}
    source: Literal["eastward", "northward"]
    direction: Name = Field(description="Field of the direction that the wind comes from, in degrees.")
    speed: Name | None = Field(None, description="Field of its speed; 1 without one.")


class RegridField(BaseField):
    refers = {"field": "fields", "onto": "fields"}
    source: Literal["regrid"]
    field: Name = Field(description="The field to interpolate.")
    onto: Name = Field(description="The field whose sites it gets.")
    method: Literal["linear", "nearest"] = Field("linear", description="Interpolation.")


class MeanField(BaseField):
    refers = {"field": "fields"}
    reads = ("shape", "weights")
    source: Literal["mean"]
    field: Name = Field(description="The field to average.")
    shape: str | None = Field(None, description="GeoJSON file of the polygons to average over.")
    where: dict[str, str] = Field({}, description="Properties that pick polygons, such as {name: Belgium}.")
    weights: str | None = Field(None, description="NetCDF map, or CSV of lat, lon and weight.")
    weights_variable: str | None = Field(None, description="Variable or column of the weights.")
    coverage: float = Field(0.5, gt=0, le=1, description="Share of the weight that a step needs.")


class SumField(BaseField):
    source: Literal["sum"]
    terms: dict[Name, float] = Field(min_length=1, description="Fields and their factors, as for residual load.")

    def references(self) -> Iterator[Reference]:
        return ((f"terms.{name}", "fields", name) for name in sorted(self.terms))

    def choices(self) -> dict[str, Any]:
        return super().choices() | {"terms": [factor for _, factor in sorted(self.terms.items())]}


class RatioField(BaseField):
    refers = {"field": "fields", "over": "fields"}
    source: Literal["ratio"]
    field: Name = Field(description="The numerator, such as output.")
    over: Name = Field(
        description="The denominator, such as capacity. If its steps are coarser, each holds until the next."
    )


class WindPowerField(BaseField):
    refers = {"speed": "fields"}
    source: Literal["wind-power"]
    speed: Name = Field(description="Field of wind speed.")
    height: float = Field(100, gt=0, description="Height of that wind, in m.")
    hub_height: float = Field(100, gt=0, description="Height of the hub, in m.")
    turbine: str = Field("V112/3075", description="A turbine type of windpowerlib.")
    losses: float = Field(0.1, ge=0, lt=1, description="Share lost to wakes and outages.")


class SolarPowerField(BaseField):
    refers = {"radiation": "fields", "temperature": "fields"}
    source: Literal["solar-power"]
    radiation: Name = Field(description="Field of downward shortwave radiation at the surface.")
    temperature: Name | None = Field(None, description="Field of air temperature; 15 °C without one.")
    tilt: float = Field(30, ge=0, le=90, description="Of the panels, in degrees.")
    azimuth: float | None = Field(
        None, ge=0, le=360, description="Clockwise from north; toward the equator by default."
    )
    losses: float = Field(0.14, ge=0, lt=1, description="Share lost in the system.")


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
    | MeanField,
    Field(discriminator="source"),
]
