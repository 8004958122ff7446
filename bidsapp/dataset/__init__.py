"""BIDS in and derivatives out: the only place that knows file names."""
