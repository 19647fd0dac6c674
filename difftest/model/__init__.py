"""Plain data. Nothing here imports the rest of difftest."""
