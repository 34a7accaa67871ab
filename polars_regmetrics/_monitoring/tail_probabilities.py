"""The distributions that the monitor's tests need, on the columns of a table."""

import polars as pl

from .._core.lazy import special


def t_quantile(table: pl.DataFrame, degrees: pl.Expr, tail: pl.Expr) -> pl.Series:
    """The value that Student's t exceeds with the chance `tail`."""

    columns = table.select(degrees=degrees.cast(pl.Float64), tail=tail)
    return pl.Series(-special.stdtrit(*columns.to_numpy().T), dtype=pl.Float64)


def binomial_tail(
    table: pl.DataFrame, successes: pl.Expr, trials: pl.Expr, rate: pl.Expr
) -> pl.Series:
    """The chance of at least so many successes; NaN where `least` is 0 or anything is null."""

    columns = table.select(
        a=pl.when(successes > 0).then(successes), b=trials - successes + 1, rate=rate
    )
    return pl.Series(special.betainc(*columns.cast(pl.Float64).to_numpy().T), dtype=pl.Float64)
