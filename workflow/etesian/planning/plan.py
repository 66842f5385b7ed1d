"""From a study to its jobs. Reads no data."""

from collections.abc import Mapping
from datetime import date
from typing import Any

from etesian.config.base import MonthsUsed, Node, SeededNode
from etesian.config.comparisons import ComparisonsNode
from etesian.config.fields import OpenDataField, SyntheticField
from etesian.config.kinds import FIGURES
from etesian.config.patterns import COMPOSITE_KEYS, refuse_anomaly_names
from etesian.config.scenarios import RUN
from etesian.config.schema import Key, Study
from etesian.errors import naming
from etesian.planning import open_data
from etesian.planning.downloads import Download, downloads_for
from etesian.planning.identity import digest, identity
from etesian.planning.job_types import FIELD
from etesian.planning.jobs import Job
from etesian.planning.logic import field_logic, stage_logic
from etesian.planning.model_runs import find_runs
from etesian.planning.months import months_needed
from etesian.planning.open_data import Latest
from etesian.planning.places import FIELDS, RESULTS
from etesian.planning.sizes import estimated_bytes
from etesian.planning.states import states_of
from etesian.planning.user_files import files_state, origin_of, user_paths

MOST_COMPARED = 100
"""Classifications, for the table of their agreement."""


class Plan:
    def __init__(self, study: Study, today: date | None = None, latest: Latest | None = None) -> None:
        self.study = study
        self.today = today or date.today()
        self.latest = latest or Latest(asks=True)
        self.folder = f"{RESULTS}/{study.name}"
        self.nodes: dict[Key, Job] = {}
        """A field that is stored with several choices of months has its fullest one here."""
        self.downloads: dict[str, list[Download]] = {}
        """What each field store needs from outside, by its manifest; and each forecast field, by its name."""
        self.composites: dict[str, Job] = {}
        self._jobs: dict[str, Job] = {}
        self._rules: set[str] = set()
        self._fields: dict[tuple[str, MonthsUsed], Job] = {}
        self._synthetic: set[Key] = set()
        self._remote: set[str] = set()
        """The fields that stem from downloads of which any months can be had."""
        order = study.in_order()
        for key in order:
            self._describe(key)
        order = [key for key in order if key[0] != "fields" or key[1] not in study.unstored]
        wanted = self._months_wanted(order)
        for kind, name in sorted(order, key=lambda key: key[0] != "fields"):
            with naming(f"{kind}.{name}"):
                if kind == "fields":
                    stores = [self._field_job(name, months) for months in wanted[name]]
                    self.nodes[kind, name] = stores[0]
                else:
                    self.nodes[kind, name] = self._node_job(kind, name)
            if kind == "patterns":
                self.composites[name] = self._composites_job(name)
        for kind, name in self.nodes:
            if kind == "links" or (kind == "patterns" and study.nodes[kind, name].classifier):
                self._model_job(kind, name)
        pages = [self._bulletin_job(name) for name in study.outlooks]
        drawn = [self._figures_job(*key) for key in self.nodes if key[0] != "fields"]
        self.report = self._report_job(
            [*drawn, *pages, self._inventory_job(), *self._agreement_jobs()]
            + (self._leaderboard_jobs() if study.links else [])
        )

    def jobs(self, stage: str | None = None) -> list[Job]:
        """Those of one stage, or all; each comes after the jobs that it needs."""
        return [job for job in self._jobs.values() if stage in (None, job.stage)]

    def _describe(self, key: Key) -> None:
        node, inputs = self.study.nodes[key], self.study.inputs(*key)
        if isinstance(node, SyntheticField) or self._synthetic.intersection(inputs):
            self._synthetic.add(key)
        if key[0] == "fields" and (node.is_remote or any(name in self._remote for _, name in inputs)):
            self._remote.add(key[1])

    def _stored_with(self, field: str, months: MonthsUsed) -> MonthsUsed:
        """Which of a field's stores serves these months. Only what is downloaded has more than one."""
        node = self.study.fields[field]
        return months_needed(node, months) if field in self._remote else None

    def _months_classified(self, patterns: str) -> MonthsUsed:
        return self.study.nodes["patterns", patterns].months_classified(self.study)

    def _months_wanted(self, order: list[Key]) -> dict[str, list[MonthsUsed]]:
        """The stores of each field, the fullest first."""
        wanted: dict[str, set[MonthsUsed]] = {name: set() for name in self.study.fields}
        for kind, name in order:
            for other, field in self.study.records_read(kind, name):
                if kind != "fields" and other == "fields":
                    wanted[field].add(
                        self._stored_with(field, self.study.nodes[kind, name].months_read(self.study, field))
                    )
            for field in self._composite_fields(name) if kind == "patterns" else []:
                wanted[field].add(self._stored_with(field, self._months_classified(name)))
        for name in (name for kind, name in reversed(order) if kind == "fields"):
            wanted[name] = wanted[name] or {self._stored_with(name, None)}
            for _, field in self.study.inputs("fields", name):
                wanted[field] |= {self._stored_with(field, months) for months in wanted[name]}
        return {
            name: sorted(stores, key=lambda months: (-len(months or range(12)), months))
            for name, stores in wanted.items()
        }

    def _field(self, name: str, months: MonthsUsed) -> Job:
        return self._fields[name, self._stored_with(name, months)]

    def _add(self, job: Job) -> Job:
        """Two names for one field share a store, and so a job."""
        if job.stamp not in self._jobs:
            rule = job.label if job.label.startswith(job.stage) else f"{job.stage}.{job.label}"
            job.rule = f"{rule}@{job.identity[:6]}" if rule in self._rules else rule
            job.log = f"{self.folder}/logs/{job.rule}.log"
            self._rules.add(job.rule)
        return self._jobs.setdefault(job.stamp, job)

    def _field_job(self, name: str, months: MonthsUsed) -> Job:
        node = self.study.fields[name]
        if node.is_remote and months:
            node = node.model_copy(update={"months": list(months)})
        job = Job("fields", f"fields.{name}", "", node.model_dump(mode="json"), size=estimated_bytes(node) or 0)
        job.definition = node.definition
        sources = {field: self._field(field, months) for _, _, field in node.references()}
        _follow(job, {("fields", field): source for field, source in sources.items()})
        pieces = downloads_for(node, self.today, [piece for known in self.downloads.values() for piece in known])
        for piece in pieces:
            job.inputs.setdefault("downloads", {})[piece.path.name] = str(piece.path)
            job.needs.append(str(piece.path))
            if not piece.path.exists():
                self._add(_download_job(piece, job.label, node))
        _read_files(job, node)
        fields = [sources[field].identity for _, _, field in node.references()]
        job.identity = identity(
            logic=field_logic(node),
            settings=node.choices(),
            reads=[job.files, fields, [str(piece.path) for piece in pieces]],
        )
        job.target = job.stamp = f"{FIELDS}/{digest([job.identity, user_paths(node), job.needs])}.json"
        self.downloads[job.target] = pieces
        self._fields[name, months] = self._add(job)
        return self._fields[name, months]

    def _forecast_field(self, name: str, job: Job) -> Any:
        """Has the job read a forecast field, and returns what that is made from beside the user's files."""
        node, earlier = self.study.fields[name], []
        pieces = downloads_for(node, self.today)
        if isinstance(node, OpenDataField):
            newest = open_data.file_of(node, self.latest.start(node))
            pieces = [Download(newest, "ecmwf", open_data.request_of(node) | {"server": node.server})]
            files = [str(file) for file in open_data.starts_before(node, newest)]
            earlier = [[file, state.digest, state.size] for file, state in states_of(files).items()]
        self.downloads[name], paths = pieces, [str(piece.path) for piece in pieces]
        for piece in pieces:
            if not piece.path.exists():
                self._add(_download_job(piece, f"fields.{name}", node))
        job.forecasts[name] = {"settings": node.model_dump(mode="json"), "downloads": paths}
        job.needs = sorted({*job.needs, *paths})
        job.code.append(node.forecast_code())
        job.code += [node.definition.code] * bool(node.forecast_parts())
        return [name, node.choices(), [other for _, _, other in node.references()], paths, earlier]

    def _results_job(self, job: Job, after: Mapping[Key, Job], node: Node | None = None) -> Job:
        """Name a job that writes a folder of results, given the earlier jobs whose results it reads."""
        _follow(job, after)
        forecasts = []
        if node:
            names = self.study.forecasts_behind(node.forecast_fields())
            for name in names:
                with naming(f"fields.{name}"):
                    forecasts.append(self._forecast_field(name, job))
            _read_files(job, node, *(self.study.fields[name] for name in names))
            job.definition = node.definition
        settings = {key: value for key, value in job.settings.items() if not node or key not in node.reads}
        job.identity = identity(
            logic=stage_logic(*job.modules()),
            settings=[settings, job.label if node and node.is_named_in_result else None],
            reads=[
                job.files,
                {".".join(key): earlier.identity for key, earlier in after.items()},
                *forecasts,
                *job.missing.items(),
            ],
        )
        job.stamp = f"{job.target}/.{job.stage}-{digest([job.identity, job.settings, job.needs, job.forecasts])}"
        return self._add(job)

    def _node_job(self, kind: str, name: str) -> Job:
        node = self.study.nodes[kind, name]
        settings = node.model_dump(mode="json", exclude=COMPOSITE_KEYS)
        if isinstance(node, SeededNode) and node.seed is None:
            settings["seed"] = self.study.seed
        after = {key: self.nodes[key] for key in self.study.records_read(kind, name)}
        for other, field in after:
            if other == "fields":
                after[other, field] = self._field(field, node.months_read(self.study, field))
        after |= {("composites", patterns): self.composites[patterns] for patterns in node.composites_read(self.study)}
        code = [node.definition.code, *node.afterwards(), *[node.reader] * any(node.file_patterns())]
        job = Job(kind, f"{kind}.{name}", f"{self.folder}/{kind}/{name}", settings, code=code)
        if isinstance(node, ComparisonsNode) and node.runs:
            after |= self._run_jobs(
                job, node, {key: earlier for key, earlier in after.items() if key[0] != "composites"}
            )
        return self._results_job(job, after, node)

    def _run_jobs(self, comparison: Job, node: ComparisonsNode, after: Mapping[Key, Job]) -> dict[Key, Job]:
        found, jobs = find_runs(node), {}
        comparison.missing = found.missing
        for run, own in found.nodes.items():
            label, target = f"{comparison.name}.{run.folder}", f"{comparison.target}/runs/{run.folder}"
            job = Job(RUN, f"{RUN}.{label}", target, own.model_dump(mode="json", exclude_defaults=True))
            job.code = [
                own.definition.code,
                *(field.definition.code for field in own.own.by_key().values()),
                *[own.reader] * bool(own.model),
            ]
            jobs[RUN, "/".join(run)] = self._results_job(job, after, own)
        return jobs

    def _composite_fields(self, name: str) -> list[str]:
        """A model's days are not the observed days of the same date, so by default the two do not mix."""
        node = self.study.nodes["patterns", name]
        if node.composites is not None:
            return sorted(set(node.composites))
        if node.modelled_fields():
            return sorted(set(node.fields.values()))
        modelled = {field for other in self.study.nodes.values() for field in other.modelled_fields()}
        return sorted(set(self.study.fields) - (modelled - self._observed_fields()) - self.study.unstored)

    def _composites_job(self, name: str) -> Job:
        chosen, fields = self.study.nodes["patterns", name].composites, self._composite_fields(name)
        with naming(f"patterns.{name}"):
            refuse_anomaly_names(fields)
        patterns, months = self.nodes["patterns", name], self._months_classified(name)
        after = {("patterns", name): patterns} | {("fields", field): self._field(field, months) for field in fields}
        settings = {"patterns": name, "fields": fields, "required": chosen is not None}
        settings |= self.study.nodes["patterns", name].model_dump(include={"anomalies_from", "examples"})
        return self._results_job(Job("composites", f"patterns.{name}", patterns.target, settings), after)

    def _model_job(self, kind: str, name: str) -> Job:
        node = self.nodes[kind, name]
        classified = [name] if kind == "patterns" else list(node.inputs["patterns"])
        after = {(kind, name): node} | {("composites", patterns): self.composites[patterns] for patterns in classified}
        settings = {"kind": kind, "name": name, "synthetic": (kind, name) in self._synthetic}
        return self._results_job(Job("model", f"{kind}.{name}", node.target, settings), after)

    def _bulletin_job(self, name: str) -> Job:
        node, title = self.nodes["outlooks", name], self.study.title or self.study.name
        settings = {
            "name": name,
            "title": title,
            "synthetic": ("outlooks", name) in self._synthetic,
            "look": self._look,
        }
        return self._results_job(Job("bulletin", f"outlooks.{name}", node.target, settings), {("outlooks", name): node})

    @property
    def _look(self) -> dict:
        return self.study.figures.model_dump(mode="json")

    def _figures_job(self, kind: str, name: str) -> Job:
        after, shown = {(kind, name): self.nodes[kind, name]}, {(kind, name)}
        if kind == "patterns":
            after["composites", name] = self.composites[name]
            shown |= {("fields", field) for field in self.composites[name].settings["fields"]}
        settings = {"kind": kind, "name": name, "synthetic": bool(shown & self._synthetic), "look": self._look}
        job = Job("figures", f"{kind}.{name}", f"{self.folder}/figures/{kind}/{name}", settings, code=[FIGURES[kind]])
        return self._results_job(job, after)

    def _leaderboard_jobs(self) -> list[Job]:
        links = [key for key in self.nodes if key[0] == "links"]
        linked = [key for link in links for key in self.study.inputs(*link) if key[0] == "patterns"]
        after = {key: self.nodes[key] for key in links + linked}
        after |= {("composites", name): self.composites[name] for _, name in linked}
        board = self._results_job(Job("leaderboard", "leaderboard", self.folder), after)
        settings = {"kind": "leaderboard", "name": "", "synthetic": bool(self._synthetic.intersection(links))}
        figures = Job("figures", "leaderboard", f"{self.folder}/figures/leaderboard", settings | {"look": self._look})
        figures.code = [FIGURES["leaderboard"]]
        return [board, self._results_job(figures, {("leaderboard", ""): board})]

    def _agreement_jobs(self) -> list[Job]:
        """The days of a model are not the observed ones, so assigned patterns join only on the observed fields."""
        nodes, observed = self.study.nodes, self._observed_fields()
        after = {
            key: job
            for key, job in self.nodes.items()
            if key[0] == "patterns" and nodes[key].modelled_fields() <= observed
        }
        return (
            [self._results_job(Job("agreement", "agreement", self.folder), after)]
            if 1 < len(after) <= MOST_COMPARED
            else []
        )

    def _observed_fields(self) -> set[str]:
        nodes = self.study.nodes.values()
        return {
            field
            for node in nodes
            for _, kind, field in node.references()
            if kind == "fields" and field not in node.modelled_fields()
        }

    def _inventory_job(self) -> Job:
        origins = {name: origin_of(node) for name, node in self.study.fields.items() if name not in self.study.unstored}
        fields = {key: job for key, job in self.nodes.items() if key[0] == "fields"}
        return self._results_job(Job("inventory", "inventory", self.folder, origins), fields)

    def _report_job(self, parts: list[Job]) -> Job:
        settings = {
            "title": self.study.title or self.study.name,
            "look": self._look,
            "synthetic": sorted(name for kind, name in self._synthetic if kind == "fields"),
        }
        after = self.nodes | {("parts", part.rule): part for part in parts}
        return self._results_job(Job("report", "report", self.folder, settings), after)


def _follow(job: Job, after: Mapping[Key, Job]) -> None:
    for (kind, name), earlier in sorted(after.items()):
        job.inputs.setdefault(kind, {})[name] = earlier.target
        job.size = max(job.size, earlier.size)
    job.needs = sorted({earlier.stamp for earlier in after.values()})
    stores = ([earlier.target] if earlier.type is FIELD else earlier.fields for earlier in after.values())
    job.fields = sorted(set().union(*stores))


def _read_files(job: Job, *nodes: Node) -> None:
    state = files_state(*nodes)
    job.files, job.size = state.digest, job.size + state.size


def _download_job(piece: Download, label: str, field: Any) -> Job:
    settings: dict[str, Any] = {"service": piece.service, **piece.request}
    if piece.service == "zarr" and field.sparse:
        settings["sparse"] = True
    path = str(piece.path)
    return Job("download", f"{label}.{piece.path.stem}", path, settings, identity=digest(path), stamp=path)
