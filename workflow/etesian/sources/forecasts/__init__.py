"""Fields with starts, leads and members."""
