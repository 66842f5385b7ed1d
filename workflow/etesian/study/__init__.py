"""What a user's Snakefile imports."""
