"""gliometry: a BIDS App for glioma MRI. Research use only."""

__version__ = "0.1.0"
