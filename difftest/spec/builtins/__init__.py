"""One row for each built-in. The kernels, inputs, references and rules all derive from the rows.

The kernels suite has the domains and allowances in C as well, in `kernels/host/domains.py`.
"""
