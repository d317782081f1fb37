"""From a series file to measured pretrained models."""
