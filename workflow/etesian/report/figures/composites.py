"""Maps of the weather in each pattern."""

from collections.abc import Iterator

import numpy as np
import xarray as xr

from etesian.data.labelled import off_sites
from etesian.methods.statistics.verdicts import LEVEL
from etesian.report.descriptions import Role, roles
from etesian.report.maps.frame import is_mappable, is_mesh
from etesian.report.maps.panels import Panels, pattern_panels
from etesian.report.style import Drawing, Scale, labelled, shown

ISOTHERMS = "#b2182b"


def shares_in(panels: Panels) -> str:
    """A caption's words for the titles, which lose their shares on very small maps."""
    return " Titles give each pattern's share of the time." * panels.has_whole_titles


def _contoured(panels: Panels, field: xr.DataArray, kind: str = "contours", **style: object) -> str:
    """Returns the caption's words for the lines."""
    values, sites = off_sites(field)
    values, units = shown(values, field.units)
    panels.contour(values, sites, **style)  # type: ignore[arg-type]
    return (
        f" The {kind} show the mean {field.name}, every {f'{panels.interval:.3g} {units}'.strip()}."
        if panels.interval
        else ""
    )


def _synoptic(composites: xr.Dataset, legend: xr.Dataset) -> Iterator[Drawing]:
    """Height, pressure and temperature on one map."""
    field = roles(composites)
    if Role.HEIGHT not in field or Role.PRESSURE not in field:
        return
    height, (titles, columns) = composites[field[Role.HEIGHT]], pattern_panels(legend)
    values, sites = off_sites(height)
    values, units = shown(values, height.units)
    panels = Panels(sites, titles, Scale.of(values, "Spectral_r"), labelled(str(height.name), units), columns).shade(
        values
    )
    caption = f"Each pattern's mean {height.name}, in colours." + _contoured(
        panels, composites[field[Role.PRESSURE]], "black lines"
    )
    if Role.TEMPERATURE in field:
        caption += _contoured(
            panels, composites[field[Role.TEMPERATURE]], "dashed lines", colour=ISOTHERMS, dashed=True
        )
    yield Drawing("synoptic", caption + shares_in(panels), panels.figure)


def _anomalies(composites: xr.Dataset, legend: xr.Dataset, name: str) -> Iterator[Drawing]:
    (anomaly, sites), (titles, columns) = off_sites(composites[f"{name}_anomaly"]), pattern_panels(legend)
    if not is_mappable(sites) or np.isnan(anomaly).all():
        return
    anomaly, units = shown(anomaly, composites[name].units, difference=True)
    panels = Panels(
        sites, titles, Scale.of(anomaly, "anomaly", centred=True), labelled(f"{name} anomaly", units), columns
    )
    usual = "the record's mean" if composites.attrs.get("anomalies_from") == "record" else "the monthly mean"
    caption = f"Each pattern's departure of {name} from {usual}."
    caption += _contoured(panels.shade(anomaly), composites[roles(composites).get(Role.PRESSURE, name)])
    if f"{name}_anomaly_q" in composites and np.isfinite(q := off_sites(composites[f"{name}_anomaly_q"]).values).any():
        panels.doubt(np.isfinite(anomaly) & ~(q < LEVEL))
        caption += f" {'Hatched' if is_mesh(sites) else 'Crossed'} departures are not significant at q < {LEVEL}."
    yield Drawing(f"composite-{name}", caption + shares_in(panels), panels.figure)


def _examples(composites: xr.Dataset, legend: xr.Dataset, name: str) -> Iterator[Drawing]:
    if f"{name}_example" not in composites:
        return
    (values, sites), times = off_sites(composites[f"{name}_example"]), composites[f"{name}_example_time"].values
    values, units = shown(values, composites[name].units)
    for number in range(times.shape[1] * is_mappable(sites)):
        titles = [
            f"{pattern} ({time[:16].replace('T', ' ')})"
            for pattern, time in zip(legend["name"].values, times[:, number], strict=True)
        ]
        panels = Panels(sites, titles, Scale.of(values), labelled(name, units), pattern_panels(legend)[1])
        caption = f"The field {name} on one step of each pattern, drawn at random."
        yield Drawing(f"example-{number + 1}-{name}", caption, panels.shade(values[:, number]).figure)


def composite_maps(composites: xr.Dataset, legend: xr.Dataset) -> Iterator[Drawing]:
    yield from _synoptic(composites, legend)
    for draw in (_anomalies, _examples):
        for name in composites.attrs["fields"].split():
            yield from draw(composites, legend, name)
