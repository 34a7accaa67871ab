"""Searches, bins and curves that show where and why a model fails."""
