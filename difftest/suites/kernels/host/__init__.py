"""Runs a kernel's own source, or its C twin, on the host."""
