from etesian.study.workflow import load_plan

if not workflow.overwrite_configfiles and "name" not in config:

    configfile: f"{workflow.basedir}/config/config.yaml"


plan = load_plan(config, workflow.overwrite_configfiles or [])


include: "workflow/rules/common.smk"
include: "workflow/rules/fields.smk"
include: "workflow/rules/features.smk"
include: "workflow/rules/patterns.smk"
include: "workflow/rules/events.smk"
include: "workflow/rules/regions.smk"
include: "workflow/rules/links.smk"
include: "workflow/rules/levels.smk"
include: "workflow/rules/comparisons.smk"
include: "workflow/rules/forecasts.smk"
include: "workflow/rules/report.smk"


rule all:
    default_target: True
    input:
        results(),
