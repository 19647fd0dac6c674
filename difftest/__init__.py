"""A differential fuzzer for OpenCL implementations."""
