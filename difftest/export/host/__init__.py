"""Writes the host code of a Case, in the subset of C and C++ that the `c` and `beignet` exports share."""
