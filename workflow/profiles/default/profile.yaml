# Outputs appear whole or not at all, so a job that was killed can simply run again.
rerun-incomplete: true
