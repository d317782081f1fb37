"""Fits, norms, margins and PAC-Bayes searches become named numbers."""
