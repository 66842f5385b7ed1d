"""The one rule that jobs follow. Each job of the plan gets a copy, named after its node; downloads share theirs."""

import re
import sys
import time
from pathlib import Path

from etesian.planning import resources as needs
from etesian.planning.job_types import DOWNLOAD, OUTPUTS
from etesian.runtime import serving
from etesian.study.snakefile import (
    cancel_timers,
    causes,
    check_unchanged,
    claim_cache,
    command,
    declared_files,
    download_groups,
    optional_files,
    summary,
)

STARTED = time.time()
PRIORITIES = needs.priorities(plan.jobs())

# Caps that hold even when the command line sets other resources. The CDS rejects more queued requests.
workflow.register_resource("cds", 2)
workflow.register_resource("downloads", 4)

# Snakemake has no public way to leave --cache to the workflow. pyproject.toml bounds its version for this.
if workflow.workflow_settings.cache is not None:
    workflow.workflow_settings.cache = claim_cache(plan, workflow.workflow_settings.cache)


def snakemakes_environment(wildcards):
    """Jobs use Snakemake's own Python. If that is conda's, `--sdm conda` activates and records its environment."""
    uses_conda = "CONDA" in {method.name for method in workflow.deployment_settings.deployment_method}
    return sys.prefix if uses_conda and Path(sys.prefix, "conda-meta").is_dir() else None


def declare(job):
    rule:
        name:
            job.rule
        input:
            needs=job.needs,
            ticket=[] if job.is_shared else etesian_run.ticket if job.stamp in etesian_run.due else ancient(etesian_run.ticket),
        output:
            [report(file, category="Etesian") if file.endswith(".html") else file for file in declared_files(job)],
        params:
            # Snakemake does not track functions of `input`. The stamp's name holds all that should cause a rerun.
            spec=lambda wildcards, input: job.spec,
            call=lambda wildcards, input: command(plan, job, workflow.workflow_settings.cache),
        log:
            job.log,
        threads: needs.threads(job)
        priority: PRIORITIES[job.stamp]
        resources:
            mem_mb=lambda wildcards, input, threads, attempt: needs.memory_mb(job, threads, attempt),
            runtime=lambda wildcards, input, attempt: needs.minutes(job, attempt),
        conda:
            snakemakes_environment
        shell:
            "{params.call:q} {log:q} {params.spec:q} {input.needs:q}"


def declare_downloads(group):
    """One rule for many, since Snakemake's time for each job grows with the number of rules."""
    first = next(iter(group.jobs.values()))

    rule:
        name:
            group.rule
        localrule: plan.study.cluster.downloads == "login"
        output:
            group.target,
        wildcard_constraints:
            piece="|".join(map(re.escape, group.jobs)),
        params:
            spec=lambda wildcards, input: group.jobs[wildcards.piece].spec,
            call=lambda wildcards, input: command(plan, group.jobs[wildcards.piece], None),
        log:
            f"{plan.folder}/logs/{group.rule}.{{piece}}.log",
        resources:
            mem_mb=lambda wildcards, attempt: needs.memory_mb(first, 1, attempt),
            runtime=needs.minutes(first, 1),
            cds=int(first.settings["service"] == "cds"),
            downloads=1,
        conda:
            snakemakes_environment
        shell:
            "{params.call:q} {log:q} {params.spec:q}"


def declare_optional_files(stage, jobs):
    """Lets a file be asked for that only some methods write. Its node's job writes it; this rule only waits."""

    rule:
        name:
            f"optional.{stage}"
        localrule: True
        input:
            lambda wildcards: jobs[wildcards.node].stamp,
        output:
            update(f"{plan.folder}/{{node}}/{{file}}"),
        wildcard_constraints:
            node="|".join(map(re.escape, jobs)),
            file=OUTPUTS[stage].optional,
        log:
            f"{plan.folder}/logs/optional/{{node}}/{{file}}.log",
        conda:
            snakemakes_environment
        shell:
            "test -f {output:q} || {{ echo error: {wildcards.node:q} writes no {wildcards.file:q} "
            "with these settings and data >&2; exit 1; }}"


for job in plan.jobs():
    if job.type is not DOWNLOAD:
        declare(job)

for group in download_groups(plan):
    declare_downloads(group)

for stage, jobs in optional_files(plan).items():
    declare_optional_files(stage, jobs)


onstart:
    if workflow.local_exec:
        serving.start()
    else:
        serving.stop()


onsuccess:
    cancel_timers()
    check_unchanged(plan, {job.rule.name for job in workflow.dag.jobs})
    print(summary(plan))


onerror:
    for cause in causes(plan, STARTED):
        print(f"Stopped by {cause}", file=sys.stderr)
