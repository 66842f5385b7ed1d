"""Fields forecast from others through a joint map."""
