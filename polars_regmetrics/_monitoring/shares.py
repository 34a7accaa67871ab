"""The test of whether more rows than usual have some fault, such as a missing prediction."""

from dataclasses import dataclass

import polars as pl

from .outlier_periods import flag_outlier_periods
from .series import (
    ALPHA_PER_TEST,
    CASES,
    MIN_PERIODS,
    SERIES,
    arcsine_standard_error,
    arcsine_transform,
)
from .tail_probabilities import binomial_tail, t_quantile


@dataclass(frozen=True)
class ShareTest:
    """A one-sided test that the share of rows with one fault is higher than in the reference.

    The names of the columns that it adds begin with its `name`.
    """

    name: str
    count: pl.Expr  # the rows known to have the fault
    possible_count: pl.Expr  # the rows that may have it; the reference uses this count

    def column(self, part: str) -> pl.Expr:
        """Return the expression for this test's column named "<name> <part>"."""
        return pl.col(f"{self.name} {part}")

    @property
    def usual_share(self) -> pl.Expr:
        """Per row, the share of cases that had the fault in the series' reference periods."""
        return self.column("count") / self.column("cases")

    @property
    def is_raised(self) -> pl.Expr:
        """Per row, whether `with_test` found the share significantly higher than usual."""
        return self.column("is_raised")

    def fit_reference(self, reference: pl.DataFrame) -> pl.DataFrame:
        """Return a row for each series with statistics of the fault's share in its reference.

        The columns, prefixed with the test's name, are the totals `count`, `cases` and `periods`,
        `max_share`, the `centre` and alert `margin` on the arcsine scale, and `was_never_seen`. All
        but the last ignore outlier periods, such as an outage. Series with fewer than `MIN_PERIODS`
        periods are left out.
        """
        usable = reference.filter(CASES > 0).filter(pl.len().over(SERIES) >= MIN_PERIODS)
        count = self.possible_count.clip(upper_bound=CASES)
        share = count / CASES
        median = share.median()
        doubling_distance = arcsine_transform(2 * median) - arcsine_transform(median)
        is_outlier = flag_outlier_periods(
            usable,
            arcsine_transform(share),
            doubling_distance,
            arcsine_standard_error(CASES.median()),
        )
        usable = usable.with_columns(was_never_seen=(count.sum() == 0).over(SERIES))
        usable = usable.filter(~is_outlier)
        table = usable.group_by(SERIES).agg(
            pl.first("was_never_seen", "alpha_per_test"),
            CASES.sum(),
            count=count.sum(),
            max_share=share.max(),
            centre=arcsine_transform(share).mean(),
            sd=arcsine_transform(share).std(),
            periods=pl.len(),
        )
        periods = pl.col("periods")
        margin = pl.lit(t_quantile(table, periods - 1, ALPHA_PER_TEST)) * (1 + 1 / periods).sqrt()
        table = table.with_columns(margin=margin * pl.col("sd")).drop("sd", "alpha_per_test")
        return table.select(SERIES, pl.exclude(SERIES).name.prefix(f"{self.name} "))

    def with_test(self, later: pl.DataFrame) -> pl.DataFrame:
        """Add the flag "<name> is_raised": whether a period's share of faulty rows is too high.

        The share must both exceed the spread of the reference periods and be significant in a
        binomial test. `later` must have the columns of `fit_reference`.
        """
        count = self.count.clip(upper_bound=CASES)
        usual_cases = self.column("cases") / self.column("periods")
        margin = self.column("margin") * (usual_cases / CASES).clip(1).sqrt()
        is_far = arcsine_transform(count / CASES) > self.column("centre") + margin
        # If nothing changed, each faulty row falls in this period as often as any row does.
        rate = CASES / (CASES + self.column("cases"))
        p_value = pl.lit(binomial_tail(later, count, count + self.column("count"), rate))
        is_raised = (is_far & (p_value < ALPHA_PER_TEST)).fill_null(False)
        return later.with_columns(is_raised.alias(f"{self.name} is_raised"))
