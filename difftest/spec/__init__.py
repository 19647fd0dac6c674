"""What the OpenCL specification says, each fact once."""
