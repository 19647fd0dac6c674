"""Runs kernels on the host, and finds their races and undefined behaviour. The C half is in ref_c/emulator/."""
