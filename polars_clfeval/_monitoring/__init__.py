"""Change over time: drift, its effect on a metric, and metrics before the labels arrive."""
