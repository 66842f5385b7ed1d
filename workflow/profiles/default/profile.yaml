# Outputs appear whole or not at all, so a job that was killed can simply run again.
rerun-incomplete: true
# Refuses a config that is too large to load, before Snakemake tries.
__use_yte__: true
__definitions__:
  - from etesian.study.config_files import check_command_line; check_command_line()
