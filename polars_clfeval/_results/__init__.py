"""Result frames: their columns, the tables of point estimates, and the curves."""
