# snakemake --profile profiles/slurm. Needs `pip install snakemake-executor-plugin-slurm`.
executor: slurm
jobs: 50
# The most cores that one job asks for. No more than a node has.
max-threads: 8
# For downloads, which stay on this machine.
local-cores: 4
# Each retry doubles the job's memory and time.
retries: 2
latency-wait: 60
keep-going: true
slurm-init-seconds-before-status-checks: 10
# default-resources:
#   slurm_account: my-project
#   slurm_partition: compute
