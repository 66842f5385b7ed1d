"""What all rules share. Each node of the study gets a rule of its own, named after it."""

import sys
import time

from etesian.study.workflow import causes, summary

RUN = "{params.call:q} {log:q} {params.spec:q}"
ENVIRONMENT = "../../envs/environment.yaml"
STARTED = time.time()

# Caps that hold even when the command line sets other resources. The CDS rejects more queued requests.
workflow.register_resource("cds", 2)
workflow.register_resource("downloads", 4)


def spec(job):
    """A function, since Snakemake would read the braces of a plain string as wildcards."""
    return lambda wildcards: job.spec


def call(job):
    """Takes `input`, so that Snakemake does not track it: another Python or node name changes no store."""
    return lambda wildcards, input: [sys.executable, "-m", "etesian.job", job.label]


def results():
    """Every declared result, so that a deleted one is made again."""
    return [file for rule in workflow.rules for file in rule.output if file.startswith(plan.folder)]


onsuccess:
    print(summary(plan))


onerror:
    for cause in causes(plan, STARTED):
        print(f"Stopped by {cause}", file=sys.stderr)
