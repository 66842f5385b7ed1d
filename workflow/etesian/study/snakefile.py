"""What the Snakefile asks of the package."""

import logging
import os
import re
import sys
import textwrap
import threading
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from etesian.config.loading import load_study
from etesian.errors import StudyError, error_line, leaving_on_error
from etesian.planning import runs
from etesian.planning.identity import digest
from etesian.planning.job_types import OUTPUTS
from etesian.planning.jobs import Job
from etesian.planning.open_data import Latest
from etesian.planning.places import RESULTS
from etesian.planning.plan import Plan
from etesian.planning.review import Review, mark_report
from etesian.planning.user_files import named
from etesian.runtime import serving
from etesian.study.config_files import as_typed, read_config

log = logging.getLogger(__name__)
SUMMARY_LINES = 3
_CLAIMED = "etesian:"
_ONLY_LOOKS = re.compile(
    r"-[SDl]|--(lint|list.*|(detailed-)?summary|(d3)?dag|rulegraph|filegraph|unlock|report|archive|containerize"
    r"|print-compilation|cleanup-.*|executor=dryrun)(=.*)?|dryrun"
)


@dataclass(frozen=True)
class Run:
    plan: Plan
    due: set[str]
    """The stamps of the results that are missing, out of date or damaged."""

    @property
    def ticket(self) -> str:
        return str(runs.ticket(self.plan.study.name))


def _plan(config: Mapping, workflow: Any) -> Plan:
    names = {str(read_config(Path(path)).get("name") or "") for path in workflow.overwrite_configfiles or []} - {""}
    if len(names) > 1:
        raise StudyError(f"the config files hold several studies, {sorted(names)}; run one at a time")
    study = load_study(as_typed(config, [*workflow.configfiles, *(workflow.overwrite_configfiles or [])]))
    # A cluster's job plans again, and must not find a later start than the run that sent it.
    return Plan(study, latest=None if workflow.is_main_process else Latest(False, runs.latest_starts(study.name)))


def start_run(config: Mapping, workflow: Any) -> Run:
    """Plan the study, and clear its folder of what no longer holds. A failure is one line, with no traceback."""
    with leaving_on_error():
        if not workflow.is_main_process:
            return Run(_plan(config, workflow), set())
        only_looks = workflow.output_settings.dryrun or any(map(_ONLY_LOOKS.fullmatch, sys.argv[1:]))
        if not only_looks:
            serving.warm_up()
        try:
            plan = _plan(config, workflow)
        except StudyError as error:
            name = config.get("name")
            if not only_looks and isinstance(name, str) and Path(name).name == name and not runs.is_running(name):
                mark_report(RESULTS / name, f"A later run stopped at {error_line(error)}.")
            raise
        name, review = plan.study.name, Review(plan)
        is_running = runs.is_running(name)
        if not is_running:
            review.drop_broken_manifests()
        if (review.due and not is_running) or not runs.ticket(name).exists():
            runs.renew_ticket(name)
        if not only_looks:
            if is_running and review.outdated:
                raise StudyError(f"another run of '{name}' is under way here; let it finish or stop it, then run again")
            if runs.take_over_locks():
                log.warning("The last run was killed. Going on from what it had finished.")
            runs.enter(name)
            runs.note_latest_starts(name, plan.latest.settled)
            review.retire_outdated()
        return Run(plan, review.due)


def declared_files(job: Job) -> list[str]:
    return [*(f"{job.target}/{name}" for name in job.type.declared), job.stamp]


class DownloadGroup(NamedTuple):
    """What one field lacks, of one kind of file. A download that exists belongs to no rule."""

    rule: str
    target: str
    """With the wildcard `piece`."""
    jobs: dict[str, Job]
    """By their piece."""


def download_groups(plan: Plan) -> list[DownloadGroup]:
    groups: dict[str, DownloadGroup] = {}
    for job in plan.jobs("download"):
        path = Path(job.target)
        field, target = job.label.removesuffix(f".{path.stem}"), f"{path.parent}/{{piece}}{path.suffix}"
        rule = f"download.{field}@{digest(target)[:6]}"
        groups.setdefault(rule, DownloadGroup(rule, target, {})).jobs[path.stem] = job
    return list(groups.values())


def optional_files(plan: Plan) -> dict[str, dict[str, Job]]:
    """For each stage whose files depend on the method or the data: its jobs, by their folder within the study's."""
    return {
        stage: {os.path.relpath(job.target, plan.folder): job for job in plan.jobs(stage)}
        for stage, outputs in OUTPUTS.items()
        if outputs.optional_files and plan.jobs(stage)
    }


def claim_cache(plan: Plan, rules: Sequence[str]) -> list[str]:
    """What follows --cache, with our rules renamed so that Snakemake leaves them to `etesian.runtime.cache`.

    A bare --cache gets a name too, since Snakemake would not pass it on to the jobs that it submits to a cluster.
    """
    ours = {job.rule for job in plan.jobs()}
    return [_CLAIMED + rule if rule in ours else rule for rule in rules] or [_CLAIMED]


def command(plan: Plan, job: Job, cached_rules: Sequence[str] | None) -> list[str]:
    scheduler, cache = plan.study.cluster.scheduler, os.environ.get("SNAKEMAKE_OUTPUT_CACHE")
    options = [f"--scheduler={scheduler}"] if scheduler else []
    if cache and {_CLAIMED, _CLAIMED + job.rule} & set(cached_rules or ()):
        options.append(f"--cache={cache}")
    return [sys.executable, "-m", "etesian.runtime.launch", *options, job.label]


def files_read(plan: Plan) -> list[str]:
    """Asked for beside the results, so that a user's own rule brings them up to date."""
    return sorted({path for job in plan.jobs() for path in job.user_paths()})


def check_unchanged(plan: Plan, rules_asked: Collection[str]) -> None:
    """At the end of a run: results that were asked for must be those of the files as they are now."""
    with leaving_on_error():
        changed = [job for job in plan.jobs() if job.has_changed_files()]
        if changed:
            mark_report(Path(plan.folder), "An input changed during the run.")
        if job := next((job for job in changed if job.rule in rules_asked), None):
            raise StudyError(f"{job.label}: {named(job.user_paths())} changed during the run; run again")


def cancel_timers() -> None:
    """Snakemake's scheduler leaves some behind, for which Python would wait a second before it exits."""
    for thread in threading.enumerate():
        if isinstance(thread, threading.Timer):
            thread.cancel()


def causes(plan: Plan, since: float) -> list[str]:
    """Why jobs have failed in this run, from their logs."""
    logs = [path for path in sorted(Path(plan.folder, "logs").glob("*.log")) if path.stat().st_mtime >= since]
    lines = (line for path in logs for line in path.read_text(encoding="utf-8").splitlines())
    return [line.removeprefix("error: ") for line in lines if line.startswith("error: ")]


def summary(plan: Plan) -> str:
    """The report's first findings, and where it is. Nothing if the run did not reach as far as the report."""
    if not Path(plan.report.stamp).exists():
        return ""
    lines = Path(plan.folder, "summary.txt").read_text(encoding="utf-8").splitlines()[:SUMMARY_LINES]
    pages = [f"Outlook: {Path(job.target, 'outlook.html').resolve()}" for job in plan.jobs("bulletin")]
    pages.append(f"Report: {Path(plan.folder, 'report.html').resolve()}")
    return "\n".join([*(textwrap.fill(line, 100) for line in lines), *pages])
