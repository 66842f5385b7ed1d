"""From a field's settings to its source."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from etesian.config import fields
from etesian.config.era5 import past_hours, past_kind
from etesian.data.field import Source
from etesian.data.times import DAY, HOUR, Times
from etesian.planning.downloads import uses_daily_statistics
from etesian.sources.finishing import finish
from etesian.sources.temporal import Wrapper

Paths = dict[str, list[str]]


def _as_era5(source: Source, field: fields.GriddedField) -> Source:
    """Here the request tells what the files do not."""
    kind, times = past_kind(field.variable), source.times
    if uses_daily_statistics(field):
        days = Times(times.seconds // DAY * DAY, times.calendar, np.full(len(times), DAY))
        is_sum = field.daily == "sum"
        of_totals = HOUR if kind == "total" and not is_sum else None
        return Wrapper(source, days, kind="total" if is_sum else field.daily, total_over=of_totals)
    if kind is None:
        return Wrapper(source, kind="instant")
    if not field.uses_bounds or times.spans is not None:
        return Wrapper(source, kind=kind)
    span = past_hours(field.variable) * HOUR
    return Wrapper(source, replace(times.shifted(-span), spans=np.full(len(times), span)), kind=kind)


def _gridded(field: fields.GriddedField, paths: list[str]) -> Source:
    from etesian.sources.gridded.files import FilesSource

    source = FilesSource(paths, field)
    return source if field.source == "files" else _as_era5(source, field)


def _derived(field: fields.BaseField, files: Paths, sources: Mapping[str, Source]) -> Source:
    from etesian.sources.derived import combined, mapped, means, power

    inputs = {key: sources[name] for key, _, name in field.references()}
    if field.circular is not None and isinstance(field, fields.MeanField | fields.RegridField):
        inputs["field"] = Wrapper(inputs["field"], circular=field.circular)
    if isinstance(field, fields.MeanField):
        return means.weighted_mean(mapped.within_area(inputs["field"], field), field, files)
    if isinstance(field, fields.WindField):
        source = combined.wind(inputs["u"], inputs["v"], field)
    elif isinstance(field, fields.ComponentField):
        source = combined.component(inputs, field)
    elif isinstance(field, fields.RegridField):
        source = mapped.regridded(inputs["field"], inputs["onto"].sites, field.method)
    elif isinstance(field, fields.SumField):
        source = combined.weighted_sum(sources, field)
    elif isinstance(field, fields.RatioField):
        source = combined.quotient(inputs["field"], inputs["over"], field)
    elif isinstance(field, fields.WindPowerField):
        source = power.wind_power(inputs["speed"], field)
    elif isinstance(field, fields.SolarPowerField):
        source = power.solar_power(inputs, field)
    else:
        source = inputs["field"]
    return mapped.within_area(source, field)


def open_source(field: fields.BaseField, files: Paths, downloads: list[str], inputs: Mapping[str, Source]) -> Source:
    """`inputs` are the fields that it names. Each branch imports only its own libraries, since that takes time."""
    source: Source
    if isinstance(field, fields.GriddedField):
        source = _gridded(field, files.get("path", []) + downloads)
    elif isinstance(field, fields.TableField):
        from etesian.sources.tables.table import TableSource

        source = TableSource(files["path"], files["sites"][0] if field.sites else None, field)
    elif isinstance(field, fields.SyntheticField):
        from etesian.sources.synthetic import SyntheticSource

        source = SyntheticSource(field)
    else:
        source = _derived(field, files, inputs)
    return finish(source, field)
