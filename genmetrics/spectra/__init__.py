"""A matrix becomes eigenvalues, and eigenvalues become fits."""
