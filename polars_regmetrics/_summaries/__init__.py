"""Partial results that are stored, merged and evaluated later."""
