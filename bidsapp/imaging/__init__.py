"""One image type with one geometry; resampling and registration."""
