"""Random programs, checked against a host reference that honours barriers."""
