"""The host API: its functions, queries and constants."""
