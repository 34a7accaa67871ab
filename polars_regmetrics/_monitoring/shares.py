"""Whether clearly more rows than usual have some fault, such as a missing prediction."""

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
    """Its columns begin with its `name`."""

    name: str
    count: pl.Expr  # the rows that surely have the fault
    possible_count: pl.Expr  # those that may have it, which is what the reference goes by

    def column(self, part: str) -> pl.Expr:
        return pl.col(f"{self.name} {part}")

    @property
    def usual_share(self) -> pl.Expr:
        return self.column("count") / self.column("cases")

    @property
    def is_raised(self) -> pl.Expr:
        return self.column("is_raised")

    def fit_reference(self, reference: pl.DataFrame) -> pl.DataFrame:
        """Describe the reference of each series that has enough periods, without any outage."""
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
        """Add `is_raised` to periods that have their `usual` columns.

        The share must be beyond both the spread of the reference periods and the luck of the draw.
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
