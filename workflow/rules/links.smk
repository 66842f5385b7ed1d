"""Patterns against events."""

for job in plan.jobs("links"):

    rule:
        name:
            job.rule
        input:
            job.needs,
        output:
            job.files("table.csv", "maps.nc", "provenance.json"),
        params:
            spec=spec(job),
            call=call(job),
        log:
            job.log,
        threads: job.threads
        conda:
            ENVIRONMENT
        shell:
            RUN
