"""How bad events are: a sum over their sites and steps."""

from functools import reduce
from operator import add

import numpy as np
import xarray as xr

from etesian.analysis.events.coverage import least_observed, observed_weight
from etesian.analysis.events.found import Found
from etesian.config.events import EventsNode
from etesian.data.accrual import Accrual, holds_losses
from etesian.data.event_record import EventRecord
from etesian.data.field import Meta
from etesian.data.labelled import site_values
from etesian.data.times import HOUR
from etesian.data.units import measure_of
from etesian.errors import StudyError
from etesian.methods.events.exceedances import Exceedances
from etesian.methods.events.severity import FORMS, event_severity, sums_by_step

_UNITLESS = ("cubed", "step")
_WORDS = {
    "excess": "the distance beyond the threshold",
    "cubed": "the cube of the excess over the threshold, as a share of it (Klawa and Ulbrich 2003)",
    "value": "the values",
    "step": "the steps with an event",
}


def usual_form(settings: EventsNode, meta: Meta, threshold: np.ndarray) -> str:
    if settings.any_of or settings.extent:
        return "step" if settings.any_of else "value"
    if settings.sign < 0 or meta.is_difference:
        return "excess"
    if holds_losses(meta):
        return "value"
    return "cubed" if measure_of(meta.units) == "speed" and not (threshold <= 0).any() else "excess"


def severity_attrs(settings: EventsNode, usual: str, found: Found, threshold: np.ndarray) -> dict[str, str]:
    if settings.severity == "cubed" and (threshold <= 0).any():
        raise StudyError("severity: cubed is relative to the threshold, which must be above zero; choose excess")
    if settings.severity == "value" and (found.sign < 0 or (threshold < 0).any()):
        raise StudyError("severity: value adds up losses or amounts above a threshold of 0 or more; choose excess")
    form = settings.severity or usual
    return {"severity": form, "severity_units": "d" if form in _UNITLESS else found.accrual.sum_units()}


class Severity:
    """Sites without a value count as the others do, so that a growing network brings no worse episodes."""

    def __init__(self, record: EventRecord, maps: xr.Dataset) -> None:
        """`maps` are those of `threshold.nc`."""
        self.record, self.sign = record.on_one_clock(), maps.attrs["sign"]
        self.form, self.units, self.is_weighted = maps.attrs["severity"], maps.attrs["severity_units"], "weight" in maps
        self.threshold = site_values(maps["threshold"], record.sites).astype(np.float32)
        if self.form == "value" and maps.attrs["has_bridges"]:
            self.record = self.record.changed(lambda sites, events: events.without_bridges(self.threshold[sites]))
        has_values = np.isfinite(self.threshold)
        if self.is_weighted:
            self.weight = np.where(has_values, site_values(maps["weight"], record.sites), 0)
        elif self.form == "value":
            self.weight = 1.0 * has_values
        else:
            self.weight = record.sites.area * has_values / (record.sites.area @ has_values)
        accrual = Accrual.of(Meta()) if self.form in _UNITLESS else Accrual.stored_in(maps.attrs)
        self.duration = accrual.factors(record.times.lengths / HOUR)
        self.overall_factor = np.nan_to_num(self.step_factors(self.weight[:, None])[:, 0])

    def in_words(self) -> str:
        where = "by the given weights" if self.is_weighted else "in total" if self.form == "value" else "on average"
        sites = f" and taken {where} over all sites" if len(self.record.sites) > 1 else ""
        return f"{_WORDS[self.form]}, summed over time{sites}"

    def step_factors(self, weights: np.ndarray) -> np.ndarray:
        """Steps × columns of sites' weights; NaN where none of them is observed."""
        observed = observed_weight(self.record, weights)
        scale = weights.sum(axis=0) / np.maximum(observed, least_observed(observed))
        return np.where(observed > 0, self.duration[:, None] * (1 if self.form == "value" else scale), np.nan)

    def of_events(self, sites: slice, events: Exceedances, step_factor: np.ndarray | None = None) -> np.ndarray:
        step_factor = self.overall_factor if step_factor is None else step_factor
        arrays = events.offsets, events.steps, events.values, events.limits, self.threshold[sites]
        return event_severity(*arrays, float(self.sign), FORMS.index(self.form), self.weight[sites], step_factor)

    def by_step(self, inside: np.ndarray) -> np.ndarray:
        """Steps × regions, from sites × regions of 0 and 1."""
        length = len(self.record.times)

        def block(sites: slice, events: Exceedances) -> np.ndarray:
            sizes = self.of_events(sites, events, np.ones(length))
            return sums_by_step(events.offsets, events.steps, sizes, inside[sites], length)

        return reduce(add, self.record.map(block)) * self.step_factors(inside * self.weight[:, None])
