"""A table becomes a figure."""
