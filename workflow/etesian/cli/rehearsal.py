"""Goes through a study with times and sites alone, and fails where a run would."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from etesian.analysis.composites import coordinate_suffixes
from etesian.analysis.events.scanning import in_units_of, refuse_unfit
from etesian.analysis.patterns.weather_types import stencil_pressure
from etesian.config import patterns
from etesian.config.base import Period
from etesian.config.schema import Key
from etesian.data.field import Source
from etesian.data.forecast import ForecastField
from etesian.data.meeting import common_steps, common_steps_of, meeting, refuse_coarser_extremes
from etesian.data.sites import Sites
from etesian.data.times import DAY, HOUR, Times
from etesian.data.units import conversion
from etesian.errors import StudyError
from etesian.planning.model_runs import find_runs
from etesian.planning.plan import Plan
from etesian.planning.user_files import user_files
from etesian.sources.derived.interpolation import interpolation
from etesian.sources.forecasts.derived import shared_starts
from etesian.sources.forecasts.opening import open_forecasts
from etesian.sources.given import content_of
from etesian.sources.tables.catalogue import read_catalogue


def _days(start: str, end: str) -> Times:
    """An end can be the 31st of a shorter month."""
    first, last = np.datetime64(start[:7], "M"), np.datetime64(end[:7], "M")
    return Times.from_dates(np.arange(first, last + np.timedelta64(1, "M"), dtype="datetime64[D]"))


class Rehearsal:
    """Nodes are taken in their order. What waits for a download is known by its days, or not at all."""

    def __init__(self, plan: Plan) -> None:
        self.plan, self.study = plan, plan.study
        self.fields: dict[str, Source] = {}
        """Those that could be opened."""
        self.times: dict[Key, Times | None] = {}

    def take(self, kind: str, name: str) -> None:
        node = self.study.nodes[kind, name]
        self.times[kind, name] = self._field(name, node) if kind == "fields" else getattr(self, f"_{kind}")(node)

    def take_composites(self) -> None:
        for name, job in self.plan.composites.items():
            try:
                known = [field for field in job.settings["fields"] if field in self.fields]
                coordinate_suffixes({field: self.fields[field].sites for field in known})
                for field in job.settings["fields"] if job.settings["required"] else []:
                    self._meet(("patterns", name), ("fields", field))
            except StudyError as error:
                raise StudyError(f"patterns.{name}.composites: {error}") from None

    def _shared(self, kind: str, names: Iterable[str], period: Period) -> Times | None:
        """The steps within the period that all of these nodes cover."""
        records = {name: self.times[kind, name] for name in names}
        known = {name: times for name, times in records.items() if times is not None}
        if not known:
            return None
        if kind == "fields" and set(records) <= set(self.fields):
            times = common_steps_of({name: self.fields[name] for name in records})[0]
        else:
            times = common_steps(known, dict.fromkeys(known))[0]
        return times[times.steps_within(period)]

    def _meet(self, *keys: Key) -> None:
        one, other = (self.times[key] for key in keys)
        if one is not None and other is not None:
            meeting(one, other)

    def _single(self, names: Iterable[str | None]) -> list[tuple[str, Source]]:
        """Those of the fields that are open. None may be an ensemble."""
        found = [(name, self.fields[name]) for name in names if name in self.fields]
        for name, field in found:
            if field.meta.members:
                raise StudyError(
                    f"'{name}' has {len(field.meta.members)} ensemble members; pick one with its select key"
                )
        return found

    def _field(self, name: str, node: Any) -> Times | None:
        if name in self.fields:
            return self.fields[name].times
        if node.source in ("era5", "arco", "weatherbench"):
            days = _days(node.start, node.end)
            return days[days.steps_within(node)]
        # A grid to regrid onto lends no times, and a capacity holds beyond its own.
        return self._shared(
            "fields", [source for key, _, source in node.references() if key not in ("onto", "over")], node
        )

    def _features(self, node: Any) -> Times | None:
        if node.method == "focus":
            return self.times["features", node.features]
        for name, field in self._single(node.fields):
            if field.meta.circular:
                raise StudyError(f"'{name}' holds directions, which have no EOFs; use the wind's components")
        return self._shared("fields", node.fields, node)

    def _patterns(self, node: Any) -> Times | None:
        if isinstance(node, patterns.TablePatterns):
            return read_catalogue(user_files(node)["path"][0], node).times
        if isinstance(node, patterns.LambPatterns):
            for _, field in self._single([node.field]):
                stencil_pressure(field, node, np.zeros(1, int))
            return self._shared("fields", [node.field], node)
        if isinstance(node, patterns.AssignedPatterns):
            return self._assigned(node)
        if events := getattr(node, "events", None):
            self._meet(("features", node.features), ("events", events))
        return self.times["features", node.features]

    def _assigned(self, node: patterns.AssignedPatterns) -> Times | None:
        if saved := content_of(node):
            node.check_fields(saved.patterns(node.fitted).fields)
            return self._shared("fields", node.fields.values(), node)
        trained, fitted = self.times["patterns", node.fitted], self.study.nodes["patterns", node.fitted]
        months = node.months or (None if trained is None else np.unique(trained.month).tolist())
        for name, new in [
            *node.fields.items(),
            *(node.remove_bias if isinstance(node.remove_bias, dict) else {}).items(),
        ]:
            if new in self.fields and isinstance(fitted, patterns.LambPatterns):
                stencil_pressure(self.fields[new], fitted, np.zeros(1, int))
            elif new in self.fields and name in self.fields:
                conversion(self.fields[new].meta.units, self.fields[name].meta.units)
                if getattr(self.study.described(fitted.features), "gaps", None) == "drop":
                    self._refuse_uncovered(new, name)
        return self._shared("fields", node.fields.values(), Period(start=node.start, end=node.end, months=months))

    def _refuse_uncovered(self, new: str, trained: str) -> None:
        sites, training = self.fields[new].sites, self.fields[trained]
        if sites.digest == training.sites.digest:
            return
        is_outside = interpolation(sites, Sites(training.sites.lat, training.sites.lon)).sum(axis=1) == 0
        # Training leaves out the sites with gaps, such as those on land.
        steps = np.unique(np.linspace(0, len(training.times) - 1, 20).astype(int))
        if is_outside.any() and (is_outside & ~np.isnan(training.read(steps)).any(axis=0)).any():
            raise StudyError(
                f"'{new}' ({sites.describe()}) does not cover the training sites of '{trained}' "
                f"({training.sites.describe()}); widen its area, or narrow that of the training field"
            )

    def _events(self, node: Any) -> Times | None:
        if not node.field:
            return self._shared("events", node.parts or [node.extent.of], Period(months=node.months))
        for name, field in self._single([node.field]):
            refuse_unfit(field, name)
            if node.percentile is None:
                in_units_of(field, node.limit)
        try:
            self._shared("fields", [node.field], node.base or Period())
        except StudyError as error:
            raise StudyError(f"base: {error}") from None
        return self._shared("fields", [node.field], Period(months=node.months))

    def _regions(self, node: Any) -> None:
        if node.method == "consensus":
            self._single([node.field, node.speed])
            self._shared("fields", [node.field], node)

    def _links(self, node: Any) -> None:
        events = self.times["events", node.events]
        for name in self.study.sweeps.get(node.patterns, [node.patterns]):
            self._meet(("patterns", name), ("events", node.events))
            classified, field = (
                self.times["patterns", name],
                self.fields.get(self.study.events[node.events].field or ""),
            )
            if field and events is not None and classified is not None and events.pace > max(DAY, classified.pace):
                refuse_coarser_extremes(node.events, field.meta.kind, events, classified)

    def _levels(self, node: Any) -> None:
        if node.patterns:
            self._meet(("patterns", node.patterns), ("events", node.events))

    def _cases(self, node: Any) -> None:
        if node.date and (times := self.times["features", node.features]) is not None:
            times.steps_within(Period(start=node.date, end=node.end or node.date))

    def _comparisons(self, node: Any) -> None:
        if node.runs and (missing := find_runs(node).missing):
            named = "; ".join(f"{run.strip('/')}: {reason}" for run, reason in missing.items())
            raise StudyError(f"{named}. Fetch what is missing, or name it in exclude")
        for name, model in node.models.items():
            try:
                self._single([*model.fields.values(), model.target])
                for times in (self.times.get(("patterns", node.patterns)), self._assigned(node.assignment(name))):
                    if times is not None:
                        times.steps_within(node)
            except StudyError as error:
                raise StudyError(f"models.{name}: {error}") from None

    def _forecast_field(self, name: str) -> ForecastField | None:
        """None while it waits for a download."""
        behind = self.study.forecasts_behind([name])
        settings = {field: self.study.fields[field] for field in behind}
        downloads = {field: self.plan.downloads.get(field) for field in behind}
        records = {other for field in settings.values() for key, _, other in field.references() if key in field.lenders}
        if not records <= set(self.fields) or any(
            own is None or not all(one.path.exists() for one in own) for own in downloads.values()
        ):
            return None
        planned = {
            field: {
                "settings": own.model_dump(mode="json"),
                "downloads": [str(one.path) for one in downloads[field] or ()],
            }
            for field, own in settings.items()
        }
        return open_forecasts(planned, self.fields)[name]

    def forecast_in_words(self, name: str) -> str:
        if name not in self.plan.downloads:
            return "a forecast that no outlook uses"
        if (field := self._forecast_field(name)) is None:
            files = [piece.path.name for piece in self.plan.downloads[name] if not piece.path.exists()]
            return f"a forecast; downloads {', '.join(files[:3])}" if files else "a forecast, from fields yet to come"
        start = int(field.starts.seconds[-1])
        latest = field.ensemble([start])
        leads = (latest.times.seconds[[0, -1]] - start) / HOUR
        return (
            f"a forecast with {len(field.starts)} starts, {field.starts.span()}. The latest has "
            f"{len(latest.meta.members)} "
            f"members and {len(latest.times)} leads from {leads[0]:g} to {leads[1]:g} h; {latest.meta.units}; "
            f"{latest.sites.describe()}"
        )

    def _outlooks(self, node: Any) -> None:
        fields = {name: self._forecast_field(name) for name in node.fields.values() or [node.target]}
        if known := {name: field for name, field in fields.items() if field}:
            shared_starts(known).steps_within(node)
        if saved := content_of(node):
            node.check_fields(saved.patterns(node.model).fields)

    def _forecasts(self, node: Any) -> None:
        if node.method != "som":
            self._shared("fields", node.predictors.values(), node)
        elif (times := self._shared("fields", [*node.predictors, *node.targets], node)) is not None:
            times.steps_within(node.test)
