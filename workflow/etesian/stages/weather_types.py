"""Jenkinson-Collison types of a pressure field."""

from pathlib import Path

import numpy as np

from etesian.analysis.patterns.classification import Classification
from etesian.config.patterns import LambPatterns
from etesian.data.field import Source
from etesian.data.sites import Sites
from etesian.data.units import conversion
from etesian.errors import StudyError
from etesian.methods.classify import lamb
from etesian.planning.jobs import Job
from etesian.sources.derived.interpolation import interpolation
from etesian.sources.derived.mapped import Mapped
from etesian.storage.field_store import open_field
from etesian.storage.result_files import write_csv


def stencil_pressure(field: Source, node: LambPatterns, steps: np.ndarray) -> np.ndarray:
    """Steps × members × 16, in hPa."""
    if not field.meta.units:
        raise StudyError("the pressure field states no units; set its units to Pa or hPa")
    points = Sites(*lamb.stencil(node.centre.lat, node.centre.lon))
    matrix = interpolation(field.sites, points)
    if not matrix.sum(axis=1).all():
        raise StudyError(
            f"the types need pressure 10° north and south and 15° east and west of the centre, "
            f"but the field is a {field.sites.describe()}; widen its area, or move the centre"
        )
    factor, _ = conversion(field.meta.units, "hPa")
    return Mapped(field, points, matrix).read(steps).reshape(len(steps), -1, len(points)) * np.float64(factor)


def classify_pressure(job: Job, node: LambPatterns, out: Path) -> Classification:
    field = open_field(job.input("fields", node.field))
    steps = field.times.steps_within(node)
    flow = lamb.flow(stencil_pressure(field, node, steps)[:, 0], node.centre.lat)
    known = np.isfinite(flow).all(axis=1)
    if not known.any():
        raise StudyError(f"'{node.field}' has no values around the centre; check its source")
    times, flow = field.times[steps[known]], flow[known]
    attrs = {"settings": node.model_dump_json(), "fields": node.field, "latitude": node.centre.lat}
    names, years = lamb.type_names(node.types), times.season_years(node.centre.lat < 0)
    found = Classification(times, lamb.classify(flow, node.types), names, years, attrs)
    found.write(out)
    write_csv(found.rows() | dict(zip(("westerly", "southerly", "vorticity"), flow.T, strict=True)), out / "flow.csv")
    return found
