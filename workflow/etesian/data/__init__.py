"""What all layers speak of: fields, sites, times, units and results."""
