"""Single events and their analogues."""
