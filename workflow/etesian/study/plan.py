"""From a study to its jobs. Reads no data."""

from collections.abc import Iterable
from datetime import date
from pathlib import Path
from typing import Any

from etesian.errors import StudyError
from etesian.study.base import Node, SeededNode
from etesian.study.downloads import Download, downloads_for
from etesian.study.fields import BaseField, Era5Field, FilesField, SyntheticField, is_zarr_url
from etesian.study.fingerprints import code_digest, digest
from etesian.study.inputs import files_state, size_of, user_paths
from etesian.study.jobs import Job
from etesian.study.patterns import AssignedPatterns, LambPatterns, TablePatterns
from etesian.study.schema import Key, Study
from etesian.study.sizes import estimated_bytes

FIELDS = Path("resources/fields")


class Plan:
    def __init__(self, study: Study, today: date | None = None) -> None:
        self.study = study
        self.today = today or date.today()
        self.folder = f"results/{study.name}"
        self.nodes: dict[Key, Job] = {}
        self.downloads: dict[str, list[Download]] = {}
        self._jobs: dict[str, Job] = {}
        for kind, name in study.in_order():
            try:
                self.nodes[kind, name] = self._field_job(name) if kind == "fields" else self._node_job(kind, name)
            except StudyError as error:
                raise StudyError(f"{kind}.{name}: {error}") from None
        self.composites = {name: self._composites_job(name) for kind, name in self.nodes if kind == "patterns"}
        drawn = [self._figures_job(*key) for key in self.nodes if key[0] != "fields"]
        self.report = self._report_job(drawn + (self._leaderboard_jobs() if study.links else []))

    def jobs(self, stage: str | None = None) -> list[Job]:
        """Those of one stage, or all; each comes after the jobs that it needs."""
        return [job for job in self._jobs.values() if stage in (None, job.stage)]

    def _add(self, job: Job) -> Job:
        job.log = f"{self.folder}/logs/{job.rule}.log"
        # Two names for one field share a store, and so a job.
        return self._jobs.setdefault(job.stamp, job)

    def _job(self, stage: str, label: str, target: str, settings: dict[str, Any], after: Iterable[Key]) -> Job:
        job = Job(stage, label, target, settings, depends={"code": code_digest(f"etesian.stages.{stage}")})
        for kind, name in sorted(set(after)):
            job.inputs.setdefault(kind, {})[name] = self.nodes[kind, name].target
            _follow(job, self.nodes[kind, name])
        return job

    def _job_of(self, kind: str, name: str, node: Node) -> Job:
        settings = node.model_dump(mode="json", exclude={"composites"})
        if isinstance(node, SeededNode) and node.seed is None:
            settings["seed"] = self.study.seed
        after = self.study.inputs(kind, name)
        job = self._job(kind, f"{kind}.{name}", f"{self.folder}/{kind}/{name}", settings, after)
        paths = user_paths(node)
        job.depends["files"] = files_state(paths)
        job.size += sum(map(size_of, paths))
        return job

    def _node_job(self, kind: str, name: str) -> Job:
        return self._add(self._job_of(kind, name, self.study.nodes[kind, name]))

    def _field_job(self, name: str) -> Job:
        node: BaseField = self.study.fields[name]
        is_remote = isinstance(node, Era5Field) or (isinstance(node, FilesField) and is_zarr_url(node.path[0]))
        if is_remote and node.months is None:
            node = node.model_copy(update={"months": self._months_used(name)})
        job = self._job_of("fields", name, node)
        self.downloads[name] = downloads_for(node, self.today)
        job.size += estimated_bytes(node) or 0
        for piece in self.downloads[name]:
            job.inputs.setdefault("downloads", {})[piece.path.name] = str(piece.path)
            job.needs.append(str(piece.path))
            if not piece.path.exists():
                label = f"fields.{name}.{piece.path.stem}"
                sparse = {"sparse": True} if piece.service == "zarr" and job.settings["sparse"] else {}
                self._add(
                    Job("download", label, str(piece.path), {"service": piece.service, **piece.request, **sparse})
                )
        job.target = f"{FIELDS}/{digest([job.settings, job.inputs, job.depends])}.json"
        return self._add(job)

    def _months_used(self, field: str) -> list[int] | None:
        """The months that the study reads of a field; None for all."""
        users = [(*key, node) for key, node in self.study.nodes.items() if ("fields", field) in self.study.inputs(*key)]
        months: set[int] = set()
        for kind, name, node in users:
            used = getattr(node, "months", None)
            if kind == "patterns":
                used = self._months_classified(name)
            if kind == "fields" and used is None:
                used = self._months_used(name)
            if kind == "events" and used and self.study.events[name].percentile is not None:
                base = self.study.events[name].base
                used = used + base.months if base and base.months else None
            months.update(used or range(1, 13))
        # Every classification draws its composites from this field too.
        for kind, name in self.study.nodes:
            if kind == "patterns" and field in self._composite_fields(name):
                months.update(self._months_classified(name) or range(1, 13))
        return sorted(months) if 0 < len(months) < 12 else None

    def _months_classified(self, name: str) -> list[int] | None:
        node = self.study.nodes["patterns", name]
        if getattr(node, "months", None) or isinstance(node, LambPatterns | TablePatterns):
            return node.months
        if isinstance(node, AssignedPatterns):
            return self._months_classified(node.patterns)
        return self.study.described(node.features).months

    def _composite_fields(self, name: str) -> list[str]:
        """A model's days are not the observed days of the same date, so by default the two do not mix."""
        node = self.study.nodes["patterns", name]
        if node.composites is not None:
            return sorted(node.composites)
        if isinstance(node, AssignedPatterns):
            return sorted(set(node.fields.values()))
        modelled: set[str] = set()
        observed: set[str] = set()
        for other in self.study.nodes.values():
            named = {(key, own) for key, kind, own in other.references() if kind == "fields"}
            new = {own for key, own in named if isinstance(other, AssignedPatterns) or key.startswith("models.")}
            modelled, observed = modelled | new, observed | ({own for _, own in named} - new)
        return sorted(set(self.study.fields) - (modelled - observed))

    def _composites_job(self, name: str) -> Job:
        chosen, fields = self.study.nodes["patterns", name].composites, self._composite_fields(name)
        after = [("patterns", name), *(("fields", field) for field in fields)]
        settings = {"patterns": name, "fields": fields, "required": chosen is not None}
        target = self.nodes["patterns", name].target
        return self._add(self._job("composites", f"patterns.{name}", target, settings, after))

    def is_synthetic(self, kind: str, name: str) -> bool:
        node = self.study.nodes[kind, name]
        return isinstance(node, SyntheticField) or any(self.is_synthetic(*key) for key in self.study.inputs(kind, name))

    def _figures_job(self, kind: str, name: str) -> Job:
        settings: dict[str, Any] = {"kind": kind, "name": name, "synthetic": self.is_synthetic(kind, name)}
        job = self._job("figures", f"{kind}.{name}", f"{self.folder}/figures/{kind}/{name}", settings, [(kind, name)])
        if kind == "patterns":
            _follow(job, self.composites[name])
            settings["synthetic"] |= any(
                self.is_synthetic("fields", field) for field in self.composites[name].settings["fields"]
            )
        return self._add(job)

    def _leaderboard_jobs(self) -> list[Job]:
        links = [key for key in self.nodes if key[0] == "links"]
        linked = sorted({key for link in links for key in self.study.inputs(*link) if key[0] == "patterns"})
        job = self._job("leaderboard", "leaderboard", self.folder, {}, links + linked)
        for _, name in linked:
            _follow(job, self.composites[name])
        settings = {"kind": "leaderboard", "name": "", "synthetic": any(self.is_synthetic(*link) for link in links)}
        figures = self._job("figures", "leaderboard", f"{self.folder}/figures/leaderboard", settings, [])
        figures.inputs["leaderboard"] = {"": self.folder}
        _follow(figures, self._add(job))
        return [job, self._add(figures)]

    def _report_job(self, figures: list[Job]) -> Job:
        settings = {
            "title": self.study.title or self.study.name,
            "synthetic": [name for name in sorted(self.study.fields) if self.is_synthetic("fields", name)],
        }
        job = self._job("report", "report", self.folder, settings, self.nodes)
        for drawing in sorted(figures, key=lambda drawing: drawing.label):
            _follow(job, drawing)
        return self._add(job)


def _follow(job: Job, earlier: Job) -> None:
    job.needs.append(earlier.stamp)
    job.size = max(job.size, earlier.size)
    job.fields = sorted({*job.fields, *([earlier.target] if earlier.stage == "fields" else earlier.fields)})
    job.depends["jobs"] = digest([job.depends.get("jobs"), earlier.stamp])
