"""Volumes, diameters, lesion matching and quality checks: arrays in, records out."""
