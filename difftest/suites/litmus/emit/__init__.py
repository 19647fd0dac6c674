"""Litmus tests as OpenCL C."""
