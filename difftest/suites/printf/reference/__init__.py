"""What a call prints: by the host's C library, which screens, and by the specification, which has the last word."""
