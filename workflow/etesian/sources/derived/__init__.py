"""Fields made from other fields."""
