"""A few numbers that describe each time step."""

for job in plan.jobs("features"):

    rule:
        name:
            job.rule
        input:
            job.needs,
        output:
            job.files("features.nc", "variance.csv", "provenance.json"),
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
