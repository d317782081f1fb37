"""A study file becomes runs and stored rows; the survey does the same for pretrained models."""
