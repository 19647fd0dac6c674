"""Sequences of queue commands, held against a model on the host."""
