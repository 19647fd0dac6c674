"""Recipes as OpenCL C with their expected results."""
