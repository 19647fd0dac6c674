"""Invalid calls. Each is a valid one with one thing changed, for which the specification assigns an error."""
