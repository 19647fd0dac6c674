"""Checks the launches of a capture, and fuzzes around them."""
