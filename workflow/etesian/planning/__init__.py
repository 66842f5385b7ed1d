"""From a study to its jobs, their identities and their resources. Imports nothing heavy."""
