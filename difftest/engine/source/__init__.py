"""Passes that reduce any Case of one launch, by editing its OpenCL C source, its launch and its buffers."""
