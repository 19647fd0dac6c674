"""Shrinks a failing program, its inputs and its geometry."""
