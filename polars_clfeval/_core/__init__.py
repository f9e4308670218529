"""Counts, sweeps and curves of `Rows`, as polars plans."""
