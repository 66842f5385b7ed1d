"""How bad events are: a sum over their sites and steps."""

from dataclasses import dataclass, replace
from functools import reduce
from operator import add

import numpy as np
import xarray as xr

from etesian.analysis.events.coverage import least_observed, observed_weight
from etesian.config.events import EventsNode
from etesian.data.event_record import EventRecord
from etesian.data.field import Meta
from etesian.data.labelled import site_values
from etesian.data.times import DAY
from etesian.data.units import measure_of, times_units
from etesian.errors import StudyError
from etesian.methods.events.exceedances import Exceedances
from etesian.methods.events.severity import FORMS, event_severity, sums_by_step


@dataclass(frozen=True)
class Measure:
    form: str
    """One of `FORMS`."""
    is_amount: bool
    """Whether values add up over time as they are. Else each counts for its step's length in days."""
    units: str
    """Of the values."""

    @classmethod
    def of(cls, settings: EventsNode, meta: Meta, threshold: np.ndarray) -> Measure:
        is_loss = meta.is_zero_filled and measure_of(meta.units) in (None, "energy")
        is_relative = settings.sign > 0 and not meta.is_difference and not (threshold <= 0).any()
        if settings.any_of or settings.extent:
            usual = "step" if settings.any_of else "value"
        elif is_loss and not meta.is_difference and settings.sign > 0:
            usual = "value"
        else:
            usual = "cubed" if is_relative and measure_of(meta.units) == "speed" else "excess"
        return cls(usual, is_loss or meta.kind == "total", meta.units).as_chosen(settings, settings.sign, threshold)

    def as_chosen(self, settings: EventsNode, sign: int, threshold: np.ndarray) -> Measure:
        if settings.severity == "cubed" and (threshold <= 0).any():
            raise StudyError("severity: cubed is relative to the threshold, which must be above zero; choose excess")
        if settings.severity == "value" and (sign < 0 or (threshold < 0).any()):
            raise StudyError("severity: value adds up losses or amounts above a threshold of 0 or more; choose excess")
        return replace(self, form=settings.severity or self.form)

    @property
    def severity_units(self) -> str:
        size = "" if self.form in ("cubed", "step") else self.units
        return size if self.is_amount else times_units(size, "d")

    def in_words(self, is_weighted: bool, sites: int) -> str:
        size = {
            "excess": "the distance beyond the threshold",
            "cubed": "the cube of the excess over the threshold, as a share of it (Klawa and Ulbrich 2003)",
            "value": "the values",
            "step": "the steps with an event",
        }[self.form]
        where = "by the given weights" if is_weighted else "in total" if self.form == "value" else "on average"
        return f"{size}, summed over time{f' and taken {where} over all sites' if sites > 1 else ''}"

    def attrs(self) -> dict[str, str | int]:
        return {"severity": self.form, "is_amount": int(self.is_amount), "severity_units": self.severity_units}

    @classmethod
    def stored_in(cls, maps: xr.Dataset) -> Measure:
        return cls(maps.attrs["severity"], bool(maps.attrs["is_amount"]), maps["threshold"].attrs["units"])


class Severity:
    """Sites without a value count as the others do, so that a growing network brings no worse episodes."""

    def __init__(self, record: EventRecord, maps: xr.Dataset) -> None:
        """`maps` are those of `threshold.nc`."""
        self.record, self.measure, self.sign = record, Measure.stored_in(maps), maps.attrs["sign"]
        self.threshold = site_values(maps["threshold"], record.sites).astype(np.float32)
        has_values = np.isfinite(self.threshold)
        if "weight" in maps:
            self.weight = np.where(has_values, site_values(maps["weight"], record.sites), 0)
        elif self.measure.form == "value":
            self.weight = 1.0 * has_values
        else:
            self.weight = record.sites.area * has_values / (record.sites.area @ has_values)
        self.duration = np.ones(len(record.times)) if self.measure.is_amount else record.times.lengths / DAY
        self.overall_factor = np.nan_to_num(self.step_factors(self.weight[:, None])[:, 0])

    def step_factors(self, weights: np.ndarray) -> np.ndarray:
        """Steps × columns of sites' weights; NaN where none of them is observed."""
        observed = observed_weight(self.record, weights)
        scale = weights.sum(axis=0) / np.maximum(observed, least_observed(observed))
        return np.where(observed > 0, self.duration[:, None] * (1 if self.measure.form == "value" else scale), np.nan)

    def of_events(self, sites: slice, events: Exceedances, step_factor: np.ndarray | None = None) -> np.ndarray:
        step_factor = self.overall_factor if step_factor is None else step_factor
        arrays = events.offsets, events.steps, events.values, events.limits, self.threshold[sites]
        return event_severity(
            *arrays, float(self.sign), FORMS.index(self.measure.form), self.weight[sites], step_factor
        )

    def by_step(self, inside: np.ndarray) -> np.ndarray:
        """Steps × regions, from sites × regions of 0 and 1."""
        length = len(self.record.times)

        def block(sites: slice, events: Exceedances) -> np.ndarray:
            sizes = self.of_events(sites, events, np.ones(length))
            return sums_by_step(events.offsets, events.steps, sizes, inside[sites], length)

        return reduce(add, self.record.map(block)) * self.step_factors(inside * self.weight[:, None])
