"""Everything that touches a driver. Only worker processes import the modules that use pyopencl."""
