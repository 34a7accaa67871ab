"""The direction of a metric: which of its values are better."""

from enum import StrEnum

import polars as pl


class Direction(StrEnum):
    """Which values of a metric are better: lower, higher, nearer to zero, or neither."""

    LOWER = "lower"
    HIGHER = "higher"
    ZERO = "zero"  # nearer to 0 is better
    NEITHER = "neither"

    def badness(self, value: pl.Expr) -> pl.Expr:
        """Return `value` transformed so that lower is better.

        That is the value itself for LOWER, its negative for HIGHER, its absolute value for ZERO,
        and null for NEITHER.
        """
        match self:
            case Direction.LOWER:
                return value
            case Direction.HIGHER:
                return -value
            case Direction.ZERO:
                return value.abs()
            case Direction.NEITHER:
                return value * pl.lit(None, pl.Float64)

    @property
    def worse_sign(self) -> int:
        """The sign of a change for the worse: 1 for LOWER, -1 for HIGHER, and otherwise 0."""
        return {Direction.LOWER: 1, Direction.HIGHER: -1}.get(self, 0)

    @property
    def bad_sides(self) -> tuple[int, ...]:
        """The sides on which a value is bad: (1,) if too high, (-1,) if too low, or (1, -1)."""
        return (self.worse_sign,) if self.worse_sign else (1, -1)
