"""Thresholds, and the values beyond them."""

for job in plan.jobs("events"):

    rule:
        name:
            job.rule
        input:
            job.needs,
        output:
            job.files("threshold.nc", "monthly.csv", "record.npz", "provenance.json"),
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
