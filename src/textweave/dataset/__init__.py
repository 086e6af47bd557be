"""Training rows in shards: encoding, near-duplicates, redaction and validation folds."""
