"""Hashes that are the same in every process and every version of Polars, unlike its own."""

import hashlib

import polars as pl


def uint64(value: int) -> pl.Expr:
    """A constant of 64 bits. Sums and products of words wrap around."""
    return pl.lit(value, pl.UInt64)


def hash_integers(words: pl.Expr) -> pl.Expr:
    """A hash of each word."""
    words = (words + uint64(1)) * uint64(0x9E3779B97F4A7C15)
    return (words ^ (words // uint64(2**32))) * uint64(0xBF58476D1CE4E5B9)


def hash_text(text: str) -> pl.Expr:
    """The hash of a text, as a constant."""
    return uint64(int.from_bytes(hashlib.sha256(text.encode()).digest()[:8]))
