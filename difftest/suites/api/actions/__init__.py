"""What a step can do. Each action is a function of the model, and `targets.py` says which are drawn together."""
