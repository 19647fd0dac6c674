"""Records the launches of a real application, and reads them back as Cases."""
