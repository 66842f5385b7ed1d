"""One module for each source: bytes from outside become a canonical field."""
