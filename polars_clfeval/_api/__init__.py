"""Public signatures and their docstrings, a file per topic."""
