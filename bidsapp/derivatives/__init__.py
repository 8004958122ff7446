"""The output folder: names, masks, records, review marks, and what is stale."""
