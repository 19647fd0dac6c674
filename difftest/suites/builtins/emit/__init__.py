"""Probes as OpenCL C, and failing calls as Cases."""
