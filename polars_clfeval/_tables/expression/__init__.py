"""The expression form: a metric as an aggregate of polars' own groups."""
