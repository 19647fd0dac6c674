"""The triage that is pending on one device, a queue for each step. None of them needs a driver."""
