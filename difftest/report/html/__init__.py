"""The static HTML report. It has no scripts and no inline styles, so it also shows where a CI server forbids them."""
