"""Prints a finding for people and for other projects' test suites. One module a format."""
