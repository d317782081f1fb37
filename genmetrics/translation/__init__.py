"""Corpora, the Transformer, training and decoding."""
