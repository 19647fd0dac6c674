"""Builds host references, and judges results."""
