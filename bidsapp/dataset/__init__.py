"""BIDS and clinical input."""
