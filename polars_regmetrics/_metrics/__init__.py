"""One file per family of metrics: formula, traits and docstring together."""
