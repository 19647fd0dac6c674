"""Sequences of calls of the host API, held against a model of its objects."""
