"""The loss of a row, for analyses that need one."""

from collections.abc import Mapping

import polars as pl

from .._core.metric import Metric
from .._core.partial import State
from .._core.reductions import NAN


def is_mean_loss(metric: Metric[...]) -> bool:
    state = metric._blank_state()
    reductions = [part.kind for part in state.parts.values() if part.kind != "any"]
    return reductions == ["weight", "mean"] and state.merges and metric._takes_prediction


class RowLoss:
    """A metric that is a function of one mean, as that mean's term and that function."""

    def __init__(self, metric: Metric[...], floats: Mapping[str, pl.Expr], function: str) -> None:
        self._state: State = metric._state(floats)
        means, guards = self._state.columns("mean"), self._state.columns("any")
        if not is_mean_loss(metric):
            raise ValueError(
                f"`{function}` compares the losses of single rows, and {metric._name} is not an "
                "average of those: use a metric such as 'mae', 'rmse', 'rmsle' or a deviance"
            )
        self._mean, self._guards = means[0], guards
        term = self._state.parts[self._mean].term
        self.gives_null = pl.lit(False)  # true in a row that makes the metric null
        for guard in guards:
            trips = self._state.parts[guard].term & term.is_not_null()
            if self.metric_of(pl.Series([0.5]), tripped=guard).has_nulls():
                self.gives_null |= trips
            else:
                term = pl.when(trips).then(NAN).otherwise(term)
        self.term: pl.Expr = term  # null in a row left out, NaN in a bad one
        low, high = self.metric_of(pl.Series([0.25, 0.5]))
        # 1 if a larger term is worse, -1 if it is better.
        self.sign = 1 if (high >= low) == (metric._traits.better != "higher") else -1

    def metric_of(self, means: pl.Series, tripped: str | None = None) -> pl.Series:
        partials = means.to_frame(self._mean).with_columns(
            pl.lit(guard == tripped).alias(guard) for guard in self._guards
        )
        return partials.select(self._state.value).to_series()
