"""Array code for areas, resampling and statistics. It knows no column names."""
