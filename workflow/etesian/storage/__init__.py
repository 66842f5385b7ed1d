"""Field stores and result files: their formats and migrations."""
