"""Downloads, one job for each piece that is missing, and one job for each field's store."""

for job in plan.jobs("download"):
    local = plan.study.cluster.downloads == "login"
    declare(job, job.target, local, cds=int(job.settings["service"] == "cds"), downloads=1)

for job in plan.jobs("fields"):
    declare(job, job.target)
