"""What the rows are reduced to, and how that merges: scores, plans, cells and partial results."""
