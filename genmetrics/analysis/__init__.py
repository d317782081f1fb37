"""Weights and metrics come together: `analyze`, `compare`, `fit`, `describe` and `measure`."""
