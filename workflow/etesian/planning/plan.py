"""From a study to its jobs. Reads no data."""

from collections.abc import Mapping
from datetime import date
from typing import Any

from etesian.config.base import MonthsUsed, Node, SeededNode
from etesian.config.fields import SyntheticField
from etesian.config.kinds import FIGURES
from etesian.config.patterns import COMPOSITE_KEYS, refuse_anomaly_names
from etesian.config.schema import Key, Study
from etesian.errors import naming
from etesian.planning.downloads import Download, downloads_for
from etesian.planning.identity import digest, identity
from etesian.planning.job_types import FIELD
from etesian.planning.jobs import Job
from etesian.planning.logic import field_logic, stage_logic
from etesian.planning.months import months_needed
from etesian.planning.places import FIELDS, RESULTS
from etesian.planning.sizes import estimated_bytes
from etesian.planning.user_files import files_state, origin_of, user_paths


class Plan:
    def __init__(self, study: Study, today: date | None = None) -> None:
        self.study = study
        self.today = today or date.today()
        self.folder = f"{RESULTS}/{study.name}"
        self.nodes: dict[Key, Job] = {}
        """A field that is stored with several choices of months has its fullest one here."""
        self.downloads: dict[str, list[Download]] = {}
        """What each field store needs from outside, by its manifest."""
        self._jobs: dict[str, Job] = {}
        self._rules: set[str] = set()
        self._fields: dict[tuple[str, MonthsUsed], Job] = {}
        self._synthetic: set[Key] = set()
        self._remote: set[str] = set()
        """The fields that stem from downloads of which any months can be had."""
        order = study.in_order()
        for key in order:
            self._describe(key)
        wanted = self._months_wanted(order)
        for kind, name in order:
            with naming(f"{kind}.{name}"):
                if kind == "fields":
                    stores = [self._field_job(name, months) for months in wanted[name]]
                    self.nodes[kind, name] = stores[0]
                else:
                    self.nodes[kind, name] = self._node_job(kind, name)
        self.composites = {name: self._composites_job(name) for kind, name in self.nodes if kind == "patterns"}
        drawn = [self._figures_job(*key) for key in self.nodes if key[0] != "fields"]
        self.report = self._report_job(
            [*drawn, self._inventory_job()] + (self._leaderboard_jobs() if study.links else [])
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
            for other, field in self.study.inputs(kind, name):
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
                self._add(_download_job(piece, job))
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

    def _results_job(self, job: Job, after: Mapping[Key, Job], node: Node | None = None) -> Job:
        """Name a job that writes a folder of results, given the earlier jobs whose results it reads."""
        _follow(job, after)
        if node:
            _read_files(job, node)
            job.definition = node.definition
        settings = {key: value for key, value in job.settings.items() if not node or key not in node.reads}
        job.identity = identity(
            logic=stage_logic(*job.modules()),
            settings=[settings, job.label if node and node.is_named_in_result else None],
            reads=[job.files, {".".join(key): earlier.identity for key, earlier in after.items()}],
        )
        job.stamp = f"{job.target}/.{job.stage}-{digest([job.identity, job.settings, job.needs])}"
        return self._add(job)

    def _node_job(self, kind: str, name: str) -> Job:
        node = self.study.nodes[kind, name]
        settings = node.model_dump(mode="json", exclude=COMPOSITE_KEYS)
        if isinstance(node, SeededNode) and node.seed is None:
            settings["seed"] = self.study.seed
        after = {key: self.nodes[key] for key in self.study.inputs(kind, name)}
        for other, field in after:
            if other == "fields":
                after[other, field] = self._field(field, node.months_read(self.study, field))
        code = [path for path in (node.definition.code, node.definition.reader) if path]
        job = Job(kind, f"{kind}.{name}", f"{self.folder}/{kind}/{name}", settings, code=code)
        return self._results_job(job, after, node)

    def _composite_fields(self, name: str) -> list[str]:
        """A model's days are not the observed days of the same date, so by default the two do not mix."""
        node = self.study.nodes["patterns", name]
        if node.composites is not None:
            return sorted(set(node.composites))
        if node.modelled_fields():
            return sorted(set(node.fields.values()))
        modelled: set[str] = set()
        observed: set[str] = set()
        for other in self.study.nodes.values():
            named = {field for _, kind, field in other.references() if kind == "fields"}
            modelled |= other.modelled_fields()
            observed |= named - other.modelled_fields()
        return sorted(set(self.study.fields) - (modelled - observed))

    def _composites_job(self, name: str) -> Job:
        chosen, fields = self.study.nodes["patterns", name].composites, self._composite_fields(name)
        with naming(f"patterns.{name}"):
            refuse_anomaly_names(fields)
        patterns, months = self.nodes["patterns", name], self._months_classified(name)
        after = {("patterns", name): patterns} | {("fields", field): self._field(field, months) for field in fields}
        settings = {"patterns": name, "fields": fields, "required": chosen is not None}
        settings |= self.study.nodes["patterns", name].model_dump(include={"anomalies_from", "examples"})
        return self._results_job(Job("composites", f"patterns.{name}", patterns.target, settings), after)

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

    def _inventory_job(self) -> Job:
        origins = {name: origin_of(node) for name, node in self.study.fields.items()}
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


def _read_files(job: Job, node: Node) -> None:
    state = files_state(node)
    job.files, job.size = state.digest, job.size + state.size


def _download_job(piece: Download, field: Job) -> Job:
    settings: dict[str, Any] = {"service": piece.service, **piece.request}
    if piece.service == "zarr" and field.settings["sparse"]:
        settings["sparse"] = True
    path = str(piece.path)
    return Job("download", f"{field.label}.{piece.path.stem}", path, settings, identity=digest(path), stamp=path)
