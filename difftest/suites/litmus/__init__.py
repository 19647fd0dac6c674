"""Memory-model litmus tests: readers, an exhaustive checker, and a runner that holds a device to its verdict."""
