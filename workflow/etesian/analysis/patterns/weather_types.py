"""Jenkinson-Collison types of a pressure field."""

import numpy as np
import pandas as pd

from etesian.analysis.features.result import Readings, Samples
from etesian.analysis.patterns.classification import Classification
from etesian.analysis.patterns.fitting import TrainingField
from etesian.analysis.patterns.result import Patterns, patterns_of
from etesian.config.patterns import LambPatterns
from etesian.data.field import Source
from etesian.data.meeting import refuse_other_steps
from etesian.data.sites import Sites
from etesian.data.units import conversion
from etesian.errors import StudyError
from etesian.methods.classify import lamb
from etesian.methods.classify.models import Model
from etesian.sources.derived.interpolation import interpolation
from etesian.sources.derived.mapped import Mapped

FLOW = ("westerly", "southerly", "vorticity")


def stencil_pressure(field: Source, settings: LambPatterns, steps: np.ndarray) -> np.ndarray:
    """Steps × members × 16, in hPa."""
    if not field.meta.units:
        raise StudyError("the pressure field states no units; set its units to Pa or hPa")
    points = Sites(*lamb.stencil(settings.centre.lat, settings.centre.lon))
    matrix = interpolation(field.sites, points)
    if not matrix.sum(axis=1).all():
        raise StudyError(
            f"the types need pressure 10° north and south and 15° east and west of the centre, "
            f"but the field is a {field.sites.describe()}; widen its area, or move the centre"
        )
    factor, _ = conversion(field.meta.units, "hPa")
    pressure = Mapped(field, points, matrix).read(steps).reshape(len(steps), -1, len(points)) * np.float64(factor)
    known = pressure[np.isfinite(pressure)]
    if len(known) and 8 < known.min() <= known.max() < 11:
        raise StudyError(f"the pressure is near {known.mean():.0f} hPa in its stated units; set source_units to hPa")
    return pressure


def of_pressure(settings: LambPatterns, field: Source) -> Patterns:
    steps, latitude = field.times.steps_within(settings), settings.centre.lat
    pressure = stencil_pressure(field, settings, steps)
    flow = lamb.flow(pressure[:, 0], latitude)
    known = np.isfinite(flow).all(axis=1)
    if not known.any():
        raise StudyError(f"'{settings.field}' has no values around the centre; check its source")
    times, flow = field.times[steps[known]], flow[known]
    found = Classification(
        times,
        lamb.classify(flow, settings.types),
        lamb.type_names(settings.types),
        times.season_years(latitude < 0),
        {
            "settings": settings.model_dump_json(),
            "fields": settings.field,
            "latitude": latitude,
            "kind": field.meta.kind or "",
        },
        model={"mean_pressure": np.nanmean(pressure, axis=(0, 1))},
    )
    table = pd.DataFrame(found.rows() | dict(zip(FLOW, flow.T, strict=True)))
    return patterns_of(settings, found, {"stability": 1.0}, {"flow": table})


class _Rules(Model):
    def assign(self, samples: np.ndarray, joined: np.ndarray | None = None) -> np.ndarray:
        return lamb.classify(samples, self.classes)


class PressureClassifier:
    """Applies the types to other data. Its samples are the flow's indices."""

    removes_cycle = False

    def __init__(self, patterns: Patterns) -> None:
        self.settings, self.trained = patterns.settings, patterns.classification
        self.model, self._tables = _Rules(np.empty((self.trained.count, 0))), patterns.tables

    def training_samples(self) -> np.ndarray:
        return self._tables["flow"][list(FLOW)].to_numpy(float)

    def arrays(self) -> list[np.ndarray]:
        return [np.array(self.settings.centre.model_dump_json())]

    def trained_on(self, name: str) -> TrainingField:
        return TrainingField(self.trained.attrs.get("kind") or None, "hPa", None)

    def _pressure(self, readings: Readings) -> np.ndarray:
        field, steps = readings[self.settings.field]
        refuse_other_steps(self.settings.field, field.times, self.trained.times.step)
        return stencil_pressure(field, self.settings, steps)

    def samples(self, new: Readings, reference: Readings | None, keeps_warming: bool) -> Samples:
        pressure = self._pressure(new)
        if reference:
            if "mean_pressure" not in self.trained.model:
                raise StudyError("these types were stored without their mean pressure; run their study again")
            pressure += self.trained.model["mean_pressure"]
            pressure -= np.nanmean(self._pressure(reference), axis=(0, 1))
        flow = lamb.flow(pressure.reshape(-1, 16), self.settings.centre.lat).reshape(*pressure.shape[:2], -1)
        return Samples(flow, np.zeros(flow.shape[:2], bool), np.isfinite(flow).all(axis=-1))
