"""Draws programs that are defined, race-free and terminating by construction.

The generator is one object. Each of its classes extends the one before, and has its own module:
`Types`, `Leaves`, `Expressions`, `Actions`, `Pointers`, `Groups`, `Loops`, `Control` and `Calls`.
"""
