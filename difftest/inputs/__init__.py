"""Hypothesis strategies and their bulk expansion."""
