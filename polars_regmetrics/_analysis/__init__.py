"""Tables computed from metrics: segments, summaries, windows, intervals, diagnosis."""
