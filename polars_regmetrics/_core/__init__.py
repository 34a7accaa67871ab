"""Inputs, reductions and what a metric is. Imports nothing else of the package."""
