"""Atomic functions, alone and under contention."""
