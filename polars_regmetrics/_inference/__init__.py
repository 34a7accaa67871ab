"""Estimates, intervals and tests. These modules load NumPy and SciPy."""
