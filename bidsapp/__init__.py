"""gliometry: a BIDS App for glioma MRI. Research use only."""

import logging

# Only the commands print; in a program, nothing does until it sets up logging.
logging.getLogger(__name__).addHandler(logging.NullHandler())

__version__ = "0.2.0"
