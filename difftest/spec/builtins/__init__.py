"""One row for each built-in. The kernels, inputs, references and rules all derive from the rows."""
