"""From arguments to a `Request`, by the schema alone. It builds expressions and reads no row."""
