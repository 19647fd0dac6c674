"""Reads kernels, their TOML files and piglit's tests."""
