"""The forms and operands to test."""
