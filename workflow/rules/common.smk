"""The one rule that all jobs follow. Each node of the study gets a copy, named after it."""

import sys
import time
from pathlib import Path

from etesian import forkserver
from etesian.study import resources as needs
from etesian.study.workflow import causes, claim_cache, command, summary

STARTED = time.time()

# Caps that hold even when the command line sets other resources. The CDS rejects more queued requests.
workflow.register_resource("cds", 2)
workflow.register_resource("downloads", 4)

if workflow.workflow_settings.cache is not None:
    workflow.workflow_settings.cache = claim_cache(plan, workflow.workflow_settings.cache)


def own_environment(wildcards):
    """Jobs use Snakemake's own Python. If that is conda's, `--sdm conda` activates and records its environment."""
    uses_conda = "CONDA" in {method.name for method in workflow.deployment_settings.deployment_method}
    return sys.prefix if uses_conda and Path(sys.prefix, "conda-meta").is_dir() else None


def declare(job, outputs, local=False, **limits):
    rule:
        name:
            job.rule
        localrule: local
        input:
            job.needs,
        output:
            outputs,
        params:
            # A function, since Snakemake would read the braces of a plain string as wildcards.
            spec=lambda wildcards: job.spec,
            # Snakemake does not track a function of `input`: another Python, name, scheduler or cache reruns nothing.
            call=lambda wildcards, input: command(plan, job, workflow.workflow_settings.cache),
        log:
            job.log,
        threads: needs.threads(job)
        resources:
            mem_mb=lambda wildcards, input, threads, attempt: needs.memory_mb(job, threads, attempt),
            runtime=lambda wildcards, input, attempt: needs.minutes(job, attempt),
            **limits,
        conda:
            own_environment
        shell:
            "{params.call:q} {log:q} {params.spec:q} {input:q}"


def writes(stage, *files):
    """A rule for each job of a stage. Files that only some methods write are listed in the job's stamp."""
    for job in plan.jobs(stage):
        declare(job, job.files(*files))


def results():
    """Every declared result, so that a deleted one is made again."""
    return [file for rule in workflow.rules for file in rule.output if file.startswith(plan.folder)]


onstart:
    if workflow.local_exec:
        forkserver.start()


onsuccess:
    print(summary(plan))


onerror:
    for cause in causes(plan, STARTED):
        print(f"Stopped by {cause}", file=sys.stderr)
