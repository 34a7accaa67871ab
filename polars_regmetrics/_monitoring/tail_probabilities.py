"""The distributions that the monitor's tests need, on the columns of a table."""

import polars as pl

from .._core.lazy import special


def t_quantile(table: pl.DataFrame, degrees: pl.Expr, tail: pl.Expr) -> pl.Series:
    """Return, for each row, the value that Student's t exceeds with probability `tail`."""
    columns = table.select(degrees=degrees.cast(pl.Float64), tail=tail)
    return pl.Series(-special.stdtrit(*columns.to_numpy().T), dtype=pl.Float64)


def binomial_tail(
    table: pl.DataFrame, successes: pl.Expr, trials: pl.Expr, rate: pl.Expr
) -> pl.Series:
    """Return, for each row, the binomial probability of at least `successes` in `trials`.

    Each trial succeeds with probability `rate`. It is NaN where `successes` is 0 or an input is
    null.
    """
    columns = table.select(
        a=pl.when(successes > 0).then(successes), b=trials - successes + 1, rate=rate
    )
    return pl.Series(special.betainc(*columns.cast(pl.Float64).to_numpy().T), dtype=pl.Float64)
