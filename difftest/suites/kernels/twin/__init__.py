"""C twins: references that users write in C, and that run on the host emulator."""
