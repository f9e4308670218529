"""The polars plans that results are made of: cells and counts, the sweep, and Python's step."""
