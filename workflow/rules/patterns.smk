"""Classifications, and their composites in a job of their own."""

BEHAVIOUR = ["persistence.csv", "transitions.csv", "monthly.csv", "yearly.csv", "trends.csv"]

for job in plan.jobs("patterns"):

    rule:
        name:
            job.rule
        input:
            job.needs,
        output:
            job.files("patterns.nc", "labels.csv", "quality.csv", "provenance.json", *BEHAVIOUR),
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


for job in plan.jobs("composites"):

    rule:
        name:
            job.rule
        input:
            job.needs,
        output:
            job.files("composites.nc", "explained.csv"),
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
