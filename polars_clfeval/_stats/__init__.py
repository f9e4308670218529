"""What needs arrays and a sampling design: how sure a value is, and what follows from that."""
