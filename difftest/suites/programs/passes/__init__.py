"""The passes that make a failing program, its inputs and its launch smaller."""
