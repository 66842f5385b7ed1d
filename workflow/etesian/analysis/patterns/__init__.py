"""A class for each time step."""
