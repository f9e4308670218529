"""The section on what changed over time."""
