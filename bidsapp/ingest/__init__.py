"""DICOM and loose image files -> a BIDS data set."""
