"""Maps, with their projections and coastlines."""
