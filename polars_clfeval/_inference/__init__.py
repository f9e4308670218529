"""How sure a number is, and the decisions that rest on it."""
