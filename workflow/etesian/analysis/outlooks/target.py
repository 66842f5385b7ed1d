"""A forecast of the events' own variable: the share of its members that pass the events' threshold."""

import logging
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from etesian.analysis.events.result import Events
from etesian.analysis.outlooks.batches import Arrays, Batch, batches_of, naming_starts, origin_of, with_lagged
from etesian.analysis.outlooks.cases import CaseArrays, Cases
from etesian.analysis.outlooks.extents import Extent, extents_of, shortfalls
from etesian.analysis.outlooks.screening import Covering, Plausible, Range, Whole
from etesian.analysis.outlooks.spill import spilled
from etesian.analysis.outlooks.steps import Clock, Wanted, finished, matched
from etesian.analysis.outlooks.thresholds import Thresholds
from etesian.analysis.running import Workspace
from etesian.data.field import Source, array_digest
from etesian.data.forecast import ForecastField
from etesian.data.notes import note, taking_notes
from etesian.data.times import DAY
from etesian.errors import StudyError, naming
from etesian.methods.numerics.parallel import ordered_map
from etesian.sources.derived.mapped import regridded
from etesian.sources.derived.means import area_mean, sites_with_data
from etesian.sources.temporal import Converted

log = logging.getLogger(__name__)
UNKNOWN = np.iinfo(np.uint16).max


class Counted(NamedTuple):
    """The arrays begin with starts × leads."""

    batch: Batch
    members: np.ndarray
    beyond: np.ndarray
    """At each site, how many of them."""
    notes: list[str]
    extents: list[Extent]


class Target:
    def __init__(
        self, field: ForecastField, events: Events, clock: Clock, workspace: Workspace, refuses_gaps: bool
    ) -> None:
        rule, record = events.settings, events.record
        is_reduced = record.times.pace < clock.step
        if not rule.field or rule.has_spells or rule.anomaly or rule.detrend or (rule.window and is_reduced):
            raise StudyError(
                "a target is set against one threshold for each site and step, and the observed events have more to "
                "them; verify against events without parts, spells, anomaly or detrend, or remove target"
            )
        self.field, self.events, self.workspace, self.refuses_gaps = field, events, workspace, refuses_gaps
        # A day has an event if any of its steps has.
        kind = ("max" if rule.sign > 0 else "min") if is_reduced else record.kind
        self.wanted = Wanted(clock if is_reduced else Clock(record.times), kind, record.units)
        self.sites = events.source.sites if rule.area_mean else record.sites
        self.weights = self.sites.area * sites_with_data(events.source, self.sites.area) if rule.area_mean else None
        self.thresholds, self.range = Thresholds(events, workspace), Range.of(events.source)
        digest = array_digest(
            np.asarray(self.weights, float), np.array([self.wanted.clock.step, self.wanted.clock.offset, *self.range])
        )
        rules = [kind, record.units, rule.sign, rule.window, events.source.meta.filter, refuses_gaps]
        self.digest = [digest, self.thresholds.digest, self.sites.digest, *rules]

    def _on_sites(self, source: Source, starts: Sequence[int]) -> Source:
        record = self.events.record
        if record.units and not source.meta.units:
            raise StudyError(f"it states no units, and the events are in {record.units}; set its source_units")
        source = Whole(source, self.field, starts, self.refuses_gaps)
        if len(source.sites) > 1 or len(self.sites) > 1:
            source = regridded(source, self.sites)
        if self.weights is not None and len(source.sites) > 1:
            source = area_mean(Covering(source, self.field, starts, self.weights), self.weights)
        return Converted(source, record.units) if record.units and record.units != source.meta.units else source

    def _filtered(self, source: Source, start: int) -> Source:
        """With the `total` and `rolling` of the events' field, unless it has them."""
        observed, record = self.events.source.meta, self.events.record
        if not observed.filter or observed.filter == source.meta.filter:
            return source
        lengths = [part.split(": ") for part in observed.filter.split(", ")]
        keys = [key for key, _ in lengths]
        is_amount = source.meta.kind == "total" or source.times.step >= record.times.step
        is_plain = keys in (["total"], ["rolling"], ["total", "rolling"]) and not source.meta.filter
        if not is_plain or ("total" in keys and not (observed.kind == "total" and is_amount)):
            raise StudyError(
                f"the events' field has {observed.filter}, and this one {source.meta.filter or 'no filter'}; "
                "give it the same steps and filter"
            )
        note(f"the target takes the {observed.filter} of the events' field")
        on_steps = matched(source, Wanted(Clock(record.times), record.kind, record.units), start).source
        return finished(on_steps, **dict(lengths))

    def _piece(self, starts: Sequence[int]) -> Arrays:
        source, wanted, rule = self.field.ensemble(starts, self.sites), self.wanted, self.events.settings
        is_of_parts = wanted.clock.step == DAY > source.times.step and len(source.times) > 1
        if is_of_parts and wanted.kind is None and source.meta.kind in (None, "instant", "mean"):
            raise StudyError(
                "the observed field does not say what it holds of each day; give this one daily: mean, max or min"
            )
        if source.meta.kind == "total" and wanted.kind in ("max", "min") and self.events.record.kind == "total":
            raise StudyError("its totals cannot be set against those of shorter steps; give both fields daily: sum")
        found = matched(self._filtered(self._on_sites(source, starts), starts[0]), wanted, starts[0])
        source, stamps = Plausible(found.source, self.field, starts, self.range), found.stamps
        members, sites = source.members, len(source.sites)
        every = stamps[:, None] + np.subtract(starts, starts[0])
        is_present = np.empty((len(stamps), len(starts), len(members)), bool)
        beyond = np.empty((len(stamps), len(starts), sites), np.uint16)
        for steps in source.batches(len(stamps)):
            values = source.read(np.arange(steps.start, steps.stop)).reshape(-1, len(starts), len(members), sites)
            limits, is_gap = self.thresholds.at(wanted.clock.at(every[steps])), np.isnan(values)
            limits = np.broadcast_to(limits, (every[steps].size, sites)).reshape(-1, len(starts), 1, sites)
            is_present[steps] = ~is_gap.all(axis=-1)
            counts = (values > limits if rule.sign > 0 else values < limits).sum(axis=2)
            is_unknown = (is_gap & is_present[steps, ..., None]).any(axis=2) | np.isnan(limits[:, :, 0])
            beyond[steps] = np.where(is_unknown, UNKNOWN, counts)
        return {
            "stamps": stamps,
            "leads": found.leads,
            "members": np.array(members),
            "loose_leads": np.array(found.loose_leads),
            "is_present": np.moveaxis(is_present, 0, 2),
            "beyond": beyond.swapaxes(0, 1),
        }

    def _counted(self, starts: Sequence[int]) -> Counted:
        def compute() -> Arrays:
            with naming_starts(starts, self.field.starts.calendar), taking_notes() as notes:
                return self._piece(starts) | {"notes": np.array(notes, str)}

        with naming("target"):
            piece = self.workspace.remember([self.digest, origin_of({"": self.field}, starts)], compute)
            batch, is_present = Batch.of(starts, piece, [self.field]), piece["is_present"]
            is_wanted = np.ones(batch.stamps.shape, bool)
            if self.refuses_gaps:
                batch.refuse_gaps(is_present, is_wanted)
        extents = extents_of(batch, is_present, is_wanted)
        return Counted(batch, is_present.sum(axis=1), piece["beyond"], piece["notes"].tolist(), extents)

    def each(self, starts: np.ndarray) -> Iterator[Counted]:
        return ordered_map(self._counted, batches_of({"": self.field}, starts))

    def own_cases(self, starts: np.ndarray) -> list[CaseArrays]:
        """In the months in which the events count."""
        parts, months = [], np.unique(self.events.record.times.month)
        for batch, members, *_ in self.each(starts):
            members = members * np.isin(self.wanted.clock.at(batch.stamps).month, months).reshape(members.shape)
            parts.append(CaseArrays.of(batch, members[..., None], np.zeros_like(members)))
        return parts


class TargetShares:
    """For each case and site."""

    def __init__(self, target: Target, cases: Cases, lag: int) -> None:
        shape, self.notes = (len(cases), len(target.events.record.sites)), list[str]()
        self.beyond, self.members = spilled(target.workspace, shape, np.uint16), np.zeros(len(cases), np.float32)
        extents: list[Extent] = []
        stamps, starts = target.wanted.clock.stamps(cases.all.stamp), target.field.starts.seconds
        needed = with_lagged(starts, cases.starts, lag)
        for batch, members, beyond, notes, own_extents in target.each(needed):
            self.notes += notes
            extents += own_extents
            for row, start in enumerate(batch.starts):
                own = np.arange(*np.searchsorted(cases.all.start, [start, start + lag + 1]))
                lead = np.searchsorted(batch.stamps[row], stamps[own]).clip(max=len(batch.leads) - 1)
                is_shared = (batch.stamps[row, lead] == stamps[own]) & (members[row, lead] > 0)
                own, lead = own[is_shared], lead[is_shared]
                self.beyond[own] = np.minimum(self.beyond[own] + beyond[row, lead].astype(np.int32), UNKNOWN)
                self.members[own] += members[row, lead]
        with naming("target"):
            self.cautions = shortfalls(extents, target.refuses_gaps, [target.field])
        if not self.members.any():
            raise StudyError(
                f"target has none of the outlook's starts and leads; it starts {target.field.starts.span()}"
            )
        if lacking := int((self.members == 0).sum()):
            log.warning(f"target lacks {lacking} of the {len(cases)} leads of all starts, and is scored on the rest")

    def at(self, cases: np.ndarray | slice, columns: slice) -> np.ndarray:
        beyond, members = np.asarray(self.beyond[cases, columns]), self.members[cases, None]
        return np.where((beyond == UNKNOWN) | (members == 0), np.float32(np.nan), beyond / np.maximum(members, 1))
