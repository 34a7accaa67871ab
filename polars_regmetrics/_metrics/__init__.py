"""The built-in metrics. Each family has a file with its formulas, traits and docstrings."""
