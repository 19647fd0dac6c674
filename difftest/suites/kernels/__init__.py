"""Fuzzes whole kernels, the corpus's and the user's, against a reference."""
