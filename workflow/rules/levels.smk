"""Return levels."""

for job in plan.jobs("levels"):

    rule:
        name:
            job.rule
        input:
            job.needs,
        output:
            job.files("levels.csv", "levels.nc", "provenance.json"),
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
