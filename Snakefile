from etesian.study.snakefile import files_read, start_run

if not (workflow.overwrite_configfiles or workflow.configfiles) and "name" not in config:

    configfile: f"{workflow.basedir}/config/config.yaml"


etesian_run = start_run(config, workflow)
plan = etesian_run.plan


include: "workflow/rules/jobs.smk"


rule all:
    default_target: True
    input:
        [file for job in plan.jobs() if not job.is_shared for file in declared_files(job)],
        lambda wildcards: files_read(plan),
