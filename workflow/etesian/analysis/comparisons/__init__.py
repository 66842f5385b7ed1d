"""Climate models: against a reference, and from one experiment to another."""
