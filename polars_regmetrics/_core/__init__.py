"""Metric definitions, their inputs and their reductions. This layer imports no other."""
