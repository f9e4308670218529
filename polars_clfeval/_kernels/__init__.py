"""Array code for areas, resampling and statistics. It knows no names and no dtypes."""
