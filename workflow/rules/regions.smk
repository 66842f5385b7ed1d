"""Groups of sites."""

for job in plan.jobs("regions"):

    rule:
        name:
            job.rule
        input:
            job.needs,
        output:
            job.files("regions.csv", "regions.nc", "provenance.json"),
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
