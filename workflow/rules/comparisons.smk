"""Climate models against a reference."""

for job in plan.jobs("comparisons"):

    rule:
        name:
            job.rule
        input:
            job.needs,
        output:
            job.files("classes.csv", "bias.csv", "ranking.csv", "legend.nc", "provenance.json"),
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
