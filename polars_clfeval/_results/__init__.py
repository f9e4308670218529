"""Tables, curves and wrong rows, each a few expressions over a plan."""
