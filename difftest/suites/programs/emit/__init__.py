"""Programs as OpenCL C, and as C for the host."""
