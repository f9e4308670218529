"""The second engine: counts per threshold."""
