"""The machine: its files and folders, its memory, its terminal, and downloads. Nothing here knows a model."""
