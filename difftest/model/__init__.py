"""Plain data. Nothing here imports the rest of difftest, but for its errors and the tables of the API in `spec.api`."""
