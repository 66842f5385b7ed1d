"""Patterns against events, and the ranking of all links."""

for job in plan.jobs("links"):

    rule:
        name:
            job.rule
        input:
            job.needs,
        output:
            job.files("table.csv", "maps.nc", "skill.csv", "folds.csv", "steps.csv", "probabilities.csv", "provenance.json"),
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


for job in plan.jobs("leaderboard"):

    rule:
        name:
            job.rule
        input:
            job.needs,
        output:
            job.files("leaderboard.csv", "differences.csv", "separation.csv"),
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
