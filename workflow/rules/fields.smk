"""Downloads, one job for each piece that is missing, and one job for each field's store."""

for job in plan.jobs("download"):

    rule:
        name:
            job.rule
        input:
            job.needs,
        output:
            job.target,
        params:
            spec=spec(job),
            call=call(job),
        log:
            job.log,
        threads: 1
        resources:
            cds=int(job.settings["service"] == "cds"),
            downloads=1,
        conda:
            ENVIRONMENT
        shell:
            RUN


for job in plan.jobs("fields"):

    rule:
        name:
            job.rule
        input:
            job.needs,
        output:
            job.target,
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
