"""Hashes that, unlike Polars' own, are the same in every process and every version of Polars."""

import hashlib

import polars as pl


def uint64(value: int) -> pl.Expr:
    """Return the value as a UInt64 literal. Sums and products of that type wrap around."""
    return pl.lit(value, pl.UInt64)


def hash_integers(words: pl.Expr) -> pl.Expr:
    """Return a per-row UInt64 hash of a UInt64 expression, the same in every Polars version."""
    words = (words + uint64(1)) * uint64(0x9E3779B97F4A7C15)
    return (words ^ (words // uint64(2**32))) * uint64(0xBF58476D1CE4E5B9)


def hash_text(text: str) -> pl.Expr:
    """Return a UInt64 literal that hashes the text: the first 8 bytes of its SHA-256."""
    return uint64(int.from_bytes(hashlib.sha256(text.encode()).digest()[:8]))
