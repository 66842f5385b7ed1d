"""What the Snakefile asks of the package."""

import os
import sys
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path

from etesian.errors import StudyError, error_line
from etesian.study.jobs import Job
from etesian.study.loading import load_study, read_config
from etesian.study.plan import Plan

SUMMARY_LINES = 3
_CLAIMED = "etesian:"


def load_plan(config: Mapping, config_files: Sequence[str | Path]) -> Plan:
    """The study's plan; or one line on the terminal, and no traceback."""
    try:
        names = {str(read_config(Path(path)).get("name") or "") for path in config_files} - {""}
        if len(names) > 1:
            raise StudyError(f"the config files hold several studies, {sorted(names)}; run one at a time")
        return Plan(load_study(config))
    except StudyError as error:
        print(error_line(error), file=sys.stderr)
        raise SystemExit(1) from None


def claim_cache(plan: Plan, rules: Sequence[str]) -> list[str]:
    """What follows --cache, with our rules renamed so that Snakemake leaves them to `etesian.cache`.

    A bare --cache gets a name too, since Snakemake would not pass it on to the jobs that it submits to a cluster.
    """
    own = {job.rule for job in plan.jobs()}
    return [_CLAIMED + rule if rule in own else rule for rule in rules] or [_CLAIMED]


def command(plan: Plan, job: Job, cached_rules: Sequence[str] | None) -> list[str]:
    scheduler, cache = plan.study.cluster.scheduler, os.environ.get("SNAKEMAKE_OUTPUT_CACHE")
    options = [f"--scheduler={scheduler}"] if scheduler else []
    if cache and {_CLAIMED, _CLAIMED + job.rule} & set(cached_rules or ()):
        options.append(f"--cache={cache}")
    return [sys.executable, "-m", "etesian.launch", *options, job.label]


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
    return "\n".join(
        [*(textwrap.fill(line, 100) for line in lines), f"Report: {Path(plan.folder, 'report.html').resolve()}"]
    )
