"""From the files that people save to tables."""
