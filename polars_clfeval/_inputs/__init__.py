"""From arguments to observations. Dtypes are checked at the call, and values when they exist."""
