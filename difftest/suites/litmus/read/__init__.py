"""Parses litmus tests."""
