"""Plain data. Nothing here imports the rest of difftest, but for its errors."""
