"""Groups of sites."""
