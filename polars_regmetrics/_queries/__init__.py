"""How any Polars query is run: at once, in batches, or in partitions on disk."""
