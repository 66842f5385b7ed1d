"""One field from another."""

for job in plan.jobs("forecasts"):

    rule:
        name:
            job.rule
        input:
            job.needs,
        output:
            job.files("forecast.nc", "steps.csv", "provenance.json"),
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
