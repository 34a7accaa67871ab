"""Which values of a metric are better."""

from enum import StrEnum

import polars as pl


class Direction(StrEnum):
    LOWER = "lower"
    HIGHER = "higher"
    ZERO = "zero"  # nearer to it
    NEITHER = "neither"

    def badness(self, value: pl.Expr) -> pl.Expr:
        """The value on a scale on which lower is better; null if there is no such scale."""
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
        """The sign of a change for the worse; 0 where that depends on the value."""
        return {Direction.LOWER: 1, Direction.HIGHER: -1}.get(self, 0)

    @property
    def bad_sides(self) -> tuple[int, ...]:
        """The sides on which a value can be too far out: 1 for above, and -1 for below."""
        return (self.worse_sign,) if self.worse_sign else (1, -1)
