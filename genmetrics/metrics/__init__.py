"""The metrics. `catalogue` declares each with its function, and `own` does the same for a reader's functions."""
