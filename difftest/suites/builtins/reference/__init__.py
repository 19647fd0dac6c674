"""The fast screen, and the exact judge that has the last word."""
