"""Charts of tables. Nothing here computes a statistic."""
