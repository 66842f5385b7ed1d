"""The times and sites at which a field is extreme."""
