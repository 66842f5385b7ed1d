"""Functions of fields that return results. They know no files."""
