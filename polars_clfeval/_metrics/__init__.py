"""Each metric's formula, range and direction."""
