"""The polars plans that reduce rows to counts, per class and per threshold."""
