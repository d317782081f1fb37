"""A table becomes correlations and verdicts."""
