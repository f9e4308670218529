"""The sections of a report on how good a model is."""
