"""RANO, BT-RADS and extent of resection: records in, records out."""
