"""Return levels."""
