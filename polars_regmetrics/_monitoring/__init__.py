"""`monitor`, which finds when and in which segments a model in service went wrong."""
