"""One module for each kind of result, and the drawings that they share."""
