"""The launches and inputs to test."""
