"""The questions of a pipeline: may this model ship, and why did a metric move."""
