"""Draws programs that are defined, race-free and terminating by construction."""
