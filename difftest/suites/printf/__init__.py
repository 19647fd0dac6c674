"""Random format strings, and the output of many work-items."""
