"""The study: its schema, its checks and the jobs that follow from it. Imports nothing heavy."""
