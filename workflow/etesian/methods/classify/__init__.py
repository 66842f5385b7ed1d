"""Ways to group steps and sites."""
