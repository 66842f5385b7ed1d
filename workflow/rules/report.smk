"""Each node's figures, and the page that shows them."""

for job in plan.jobs("figures"):

    rule:
        name:
            job.rule
        input:
            job.needs,
        output:
            job.files("figures.json"),
        params:
            spec=spec(job),
            call=call(job),
        log:
            job.log,
        threads: 1
        conda:
            ENVIRONMENT
        shell:
            RUN


for job in plan.jobs("report"):

    rule:
        name:
            job.rule
        input:
            job.needs,
        output:
            report(f"{job.target}/report.html", category="Etesian"),
            job.files("summary.txt"),
        params:
            spec=spec(job),
            call=call(job),
        log:
            job.log,
        threads: 1
        conda:
            ENVIRONMENT
        shell:
            RUN
