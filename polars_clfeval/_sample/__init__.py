"""From the rows or cells that polars selected to checked observations."""
