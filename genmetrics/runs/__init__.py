"""The table of runs, and the folders that store one: rows and eigenvalues by run and step."""
