"""What an image test may give: `screen` checks in bulk, and `exact` has the last word."""
