"""A forecast of the events' own variable: the share of its members that pass the events' threshold."""

import logging
import tempfile
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from etesian.analysis.events.result import Events
from etesian.analysis.outlooks.batches import Arrays, Batch, batches_of, origin_of, starts_in_words
from etesian.analysis.outlooks.cases import CaseArrays, Cases
from etesian.analysis.outlooks.steps import Clock, Wanted, matched
from etesian.analysis.running import Workspace
from etesian.data.calendar_days import CalendarDays
from etesian.data.field import Source, array_digest
from etesian.data.forecast import ForecastField
from etesian.data.notes import taking_notes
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
        limits = np.vstack([block.by_day for _, block in record.in_turn()]).T if rule.window else events.threshold[None]
        self.limits = limits if rule.percentile else limits.astype(np.float32)
        digest = array_digest(
            self.limits, np.asarray(self.weights, float), np.array([self.wanted.clock.step, self.wanted.clock.offset])
        )
        self.digest = [digest, self.sites.digest, kind, record.units, rule.sign, rule.window]

    def _on_sites(self, source: Source) -> Source:
        record = self.events.record
        if record.units and not source.meta.units:
            raise StudyError(f"it states no units, and the events are in {record.units}; set its source_units")
        if len(source.sites) > 1 or len(self.sites) > 1:
            source = regridded(source, self.sites)
        if self.weights is not None and len(source.sites) > 1:
            source = area_mean(source, self.weights)
        return Converted(source, record.units) if record.units and record.units != source.meta.units else source

    def _piece(self, starts: Sequence[int]) -> Arrays:
        source, wanted, rule = self.field.ensemble(starts, self.sites), self.wanted, self.events.settings
        is_of_parts = wanted.clock.step == DAY > source.times.step and len(source.times) > 1
        if is_of_parts and wanted.kind is None and source.meta.kind in (None, "instant", "mean"):
            raise StudyError(
                "the observed field does not say what it holds of each day; give this one daily: mean, max or min"
            )
        if source.meta.kind == "total" and wanted.kind in ("max", "min") and self.events.record.kind == "total":
            raise StudyError("its totals cannot be set against those of shorter steps; give both fields daily: sum")
        source, stamps, leads = matched(self._on_sites(source), wanted, starts[0])
        members, sites = source.meta.members[: len(source.meta.members) // len(starts)], len(source.sites)
        every = wanted.clock.at(stamps[:, None] + np.subtract(starts, starts[0]))
        row = CalendarDays.of(self.events.record.times).slot(every) if rule.window else np.zeros(len(every), int)
        is_present = np.empty((len(stamps), len(starts), len(members)), bool)
        beyond = np.empty((len(stamps), len(starts), sites), np.uint16)
        for steps in source.batches(len(stamps)):
            values = source.read(np.arange(steps.start, steps.stop)).reshape(-1, len(starts), len(members), sites)
            limits, is_gap = self.limits[row.reshape(len(stamps), -1)[steps]][:, :, None], np.isnan(values)
            is_present[steps] = ~is_gap.all(axis=-1)
            counts = (values > limits if rule.sign > 0 else values < limits).sum(axis=2)
            is_unknown = (is_gap & is_present[steps, ..., None]).any(axis=2) | np.isnan(limits[:, :, 0])
            beyond[steps] = np.where(is_unknown, UNKNOWN, counts)
        by_start = {"is_present": np.moveaxis(is_present, 0, 2), "beyond": beyond.swapaxes(0, 1)}
        return {"stamps": stamps, "leads": leads, "members": np.array(members), **by_start}

    def _counted(self, starts: Sequence[int]) -> Counted:
        calendar = self.field.starts.calendar

        def compute() -> Arrays:
            with naming(starts_in_words(starts, calendar)), taking_notes() as notes:
                return self._piece(starts) | {"notes": np.array(notes, str)}

        with naming("target"):
            piece = self.workspace.remember([self.digest, origin_of({"": self.field}, starts)], compute)
            batch = Batch.of(starts, piece, calendar)
            if self.refuses_gaps:
                batch.refuse_gaps(piece["is_present"], np.ones(batch.stamps.shape, bool))
        return Counted(batch, piece["is_present"].sum(axis=1), piece["beyond"], piece["notes"].tolist())

    def each(self, starts: np.ndarray) -> Iterator[Counted]:
        return ordered_map(self._counted, batches_of({"": self.field}, starts))

    def own_cases(self, starts: np.ndarray) -> list[CaseArrays]:
        """In the months in which the events count."""
        parts, months = [], np.unique(self.events.record.times.month)
        for batch, members, _, _ in self.each(starts):
            members = members * np.isin(self.wanted.clock.at(batch.stamps).month, months).reshape(members.shape)
            parts.append(CaseArrays.of(batch, members[..., None], np.zeros_like(members)))
        return parts


class TargetShares:
    """For each case and site. The counts wait in a file without a name, so that memory does not grow with them."""

    def __init__(self, target: Target, cases: Cases, lag: int) -> None:
        shape, self.notes = (len(cases), len(target.events.record.sites)), list[str]()
        target.workspace.scratch.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=target.workspace.scratch) as file:
            self.beyond, self.members = np.memmap(file, np.uint16, shape=shape), np.zeros(len(cases), np.float32)
        stamps, starts = target.wanted.clock.stamps(cases.all.stamp), target.field.starts.seconds
        following = cases.starts[np.searchsorted(cases.starts, starts).clip(max=len(cases.starts) - 1)]
        for batch, members, beyond, notes in target.each(starts[(following >= starts) & (following - starts <= lag)]):
            self.notes += notes
            for row, start in enumerate(batch.starts):
                own = np.arange(*np.searchsorted(cases.all.start, [start, start + lag + 1]))
                lead = np.searchsorted(batch.stamps[row], stamps[own]).clip(max=len(batch.leads) - 1)
                is_shared = (batch.stamps[row, lead] == stamps[own]) & (members[row, lead] > 0)
                own, lead = own[is_shared], lead[is_shared]
                self.beyond[own] = np.minimum(self.beyond[own] + beyond[row, lead].astype(np.int32), UNKNOWN)
                self.members[own] += members[row, lead]
        if not self.members.any():
            raise StudyError(
                f"target has none of the outlook's starts and leads; it starts {target.field.starts.span()}"
            )
        if lacking := int((self.members == 0).sum()):
            log.warning(f"target lacks {lacking} of the {len(cases)} leads of all starts, and is scored on the rest")

    def at(self, cases: np.ndarray | slice, columns: slice) -> np.ndarray:
        beyond, members = np.asarray(self.beyond[cases, columns]), self.members[cases, None]
        return np.where((beyond == UNKNOWN) | (members == 0), np.float32(np.nan), beyond / np.maximum(members, 1))
