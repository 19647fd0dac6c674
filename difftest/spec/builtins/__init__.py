"""One row for each built-in. The kernels, inputs, references and rules all derive from the rows.

The host emulator has the domains and allowances in C as well, in `reference/emulator/domains.py`.
"""
