"""The only part that knows other frame libraries."""
