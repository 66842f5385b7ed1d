"""A few numbers that describe each time step."""
