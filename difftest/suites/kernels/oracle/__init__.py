"""Decides whether a device's results are allowed, and if not, whose fault that is."""
