"""From a field's settings to its source."""

from dataclasses import replace
from pathlib import Path

from etesian.field import Source
from etesian.sources.temporal import finish
from etesian.store import open_field
from etesian.study import fields
from etesian.study.downloads import covers_past_hour, uses_daily_statistics
from etesian.times import DAY, HOUR

Paths = dict[str, list[str]]


def _gridded(field: fields.GriddedField, files: Paths, downloads: list[str]) -> Source:
    from etesian.sources.gridded.files import FilesSource

    source = FilesSource(files.get("path", []) + downloads, field, only_variable=field.source == "era5")
    if field.source != "files" and covers_past_hour(field.variable):
        if uses_daily_statistics(field):
            source.meta = replace(source.meta, accumulated=DAY if field.daily == "sum" else HOUR, stamped_at_end=False)
        elif field.source != "weatherbench":
            source.meta = replace(source.meta, accumulated=HOUR, stamped_at_end=True)
    return source


def _derived(field: fields.BaseField, files: Paths, manifests: dict[str, str]) -> Source:
    from etesian.sources.derived import combined as derived
    from etesian.sources.derived import means, power

    inputs: dict[str, Source] = {
        key: open_field(Path(manifests[name]), ensemble=True) for key, _, name in field.references()
    }
    if isinstance(field, fields.MeanField):
        return means.weighted_mean(derived.within_area(inputs["field"], field), field, files)
    if isinstance(field, fields.WindField):
        source = derived.wind(inputs["u"], inputs["v"], field)
    elif isinstance(field, fields.ComponentField):
        source = derived.component(inputs, field)
    elif isinstance(field, fields.RegridField):
        source = derived.regridded(inputs["field"], inputs["onto"].sites, field.method)
    elif isinstance(field, fields.SumField):
        terms = {name: inputs[f"terms.{name}"] for name in field.terms}
        source = derived.weighted_sum(terms, list(field.terms.values()), field.units)
    elif isinstance(field, fields.RatioField):
        source = derived.quotient(inputs["field"], inputs["over"], field)
    elif isinstance(field, fields.WindPowerField):
        source = power.wind_power(inputs["speed"], field)
    elif isinstance(field, fields.SolarPowerField):
        source = power.solar_power(inputs, field)
    else:
        source = inputs["field"]
    return derived.within_area(source, field)


def open_source(field: fields.BaseField, files: Paths, inputs: dict[str, dict[str, str]]) -> Source:
    """Each branch imports only its own libraries, since every job is a fresh process."""
    source: Source
    if isinstance(field, fields.GriddedField):
        source = _gridded(field, files, list(inputs.get("downloads", {}).values()))
    elif isinstance(field, fields.TableField):
        from etesian.sources.tables.table import TableSource

        source = TableSource(files["path"], files["sites"][0] if field.sites else None, field)
    elif isinstance(field, fields.SyntheticField):
        from etesian.sources.synthetic import SyntheticSource

        source = SyntheticSource(field)
    else:
        source = _derived(field, files, inputs["fields"])
    return finish(source, field)
