"""The OpenCL C library and operators, against C references."""
