"""Which matrices can be cut? `measuring` damages a model and stores what that costs, and `results` loads it."""
