"""A small simulated cohort."""
