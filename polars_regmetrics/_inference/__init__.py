"""Standard errors, confidence intervals, hypothesis tests and leaderboards.

Unless a docstring says otherwise, an array has one element for each segment and model, in the order
of `Estimator.table`, and "segment" is short for such a pair. A *unit* is an independent
observation: a row, a cluster, or a series of `per=`. A *reason* is text that says why there is no
test or interval, and is "" where there is one. `tail` is the probability in each tail: 0.025 at 95%
confidence.
"""
