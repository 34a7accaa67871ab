"""Estimates any formula of a sample's scores, with its standard error, in each segment.

Smooth scores (formulas of means and covariances) use the delta method with a jackknife variance.
Medians, quantiles and ranks use the bootstrap.

The first scan of the rows made the `Sample`, and gives the values. A standard error also needs each
unit's influence. Unless the sample holds partial results by cluster, that takes a second scan. So a
method that returns a `Pending` only registers its work, and returns a function without arguments
that gives the result. The second scan runs when the first such function is called, and serves all
the work registered by then. To scan only once, ask for everything before calling any of them.
`estimates` and `pooled_estimates` register and call in one step.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache, cached_property, partial

import polars as pl

from .._core.engines import collect
from .._core.lazy import Array, np
from .._core.score import Score
from .._partials.score import EVENTS
from .._requests.request import Request
from .._requests.roles import Roles
from .._results.layout import MODEL
from .._scans.sample import Sample
from . import bootstrap
from .confidence import Confidence
from .estimate import (
    NEEDS_ROWS,
    NO_VALUE,
    RESTS_ON_EXTREME,
    TOO_FEW_UNITS,
    UNSTABLE_BOOTSTRAP,
    Estimate,
    estimate_without_skew,
    jackknife_estimate,
)
from .gradient import gradient, magnitudes, rests_on_extreme, to_floats
from .independent_units import InfluenceConsumer, independent_units
from .influence import ID, Influences, Linearization, Pending
from .pooling import Pool
from .power_sums import PowerSums, pending_power_sums

# With fewer single rows than this, an interval or a bootstrap falls short of its stated coverage.
MIN_ROWS = 10


class Estimator:
    """The scores of a sample, and the means to estimate their standard errors.

    `table` has a row for each segment and model, sorted, with its partial results and its scores.
    Every array and `Estimate` has its elements in that order. A *quantity* is an expression over
    the scores' names and their `loss` columns, such as the difference of two scores.
    """

    def __init__(self, sample: Sample, confidence: Confidence) -> None:
        self.sample = sample
        self.confidence = confidence
        self.keys = sample.keys
        self.plan = sample.plan
        self.scores = {score.name: score for score in sample.plan.scores}
        self.partials = sample.segments.table
        self.table = sample.scores()
        self.pool = _build_pool(sample)
        self._units = independent_units(sample)
        # The lower and upper percentile bounds of each quantity that has been bootstrapped so far.
        self.percentiles: dict[str, tuple[Array, Array]] = {}

    @property
    def is_smooth(self) -> bool:
        """Whether every score is a formula of moments, so that the delta method applies to it."""
        return all(score.is_smooth for score in self.scores.values())

    @property
    def units_are_rows(self) -> bool:
        """Whether the independent units are single rows, rather than clusters or `per=` groups."""
        return not (self.sample.clusters or self._roles.cluster or self._roles.per)

    @property
    def _roles(self) -> Roles:
        """The request's special columns, such as the cluster and folds; all unset for a summary."""
        return Roles() if self.sample.rows is None else self.sample.request.roles

    @cached_property
    def rows_in_memory(self) -> Request:
        """The sample's request with all its rows collected, as medians and ranks need them."""
        assert self.sample.rows is not None
        request, rescans = self.sample.rows
        return request.with_rows(pl.concat(rescans).lazy())

    def require_min_rows(self, estimate: Estimate) -> Estimate:
        """Return the estimate, marked untestable where it has fewer than `MIN_ROWS` single rows.

        An interval or a bootstrap needs more rows than a test. Clusters are exempt from this limit.
        """
        return estimate.mark_untestable(
            (self.units_are_rows & (estimate.units < MIN_ROWS), TOO_FEW_UNITS)
        )

    @cached_property
    def variance_inflation(self) -> Array | None:
        """The factor on each segment's variance for cross-validation folds; None without folds.

        Folds share training rows, so their scores are correlated. The factor is 1 + folds × test
        rows / training rows (Nadeau and Bengio 2003).
        """
        if not (folds := self._roles.folds):
            return None
        test_share: float | Array | None = self._roles.test_share
        if test_share is None:  # in k-fold it is 1 / k: the repeats over the number of folds
            request = self.sample.request
            repeat = pl.struct(folds[:-1] or pl.lit(0)).filter(request.population.is_counted)
            repeats = collect(request.aggregate(self.keys, [repeat.n_unique().alias(":repeats")]))
            labels = [*self.keys, MODEL]
            counts = self.table.join(
                repeats, labels, "left", nulls_equal=True, maintain_order="left"
            )
            test_share = to_floats(counts[":repeats"] / counts["n"])
        with np.errstate(all="ignore"):
            return np.asarray(1 + self.pool.rows * test_share / (1 - test_share))

    def loss_column(self, name: str) -> str | None:
        """Return the name of the column with a score's mean loss, such as the MSE behind RMSE.

        Return None unless the score is smooth and rises or falls with the mean of a row loss.
        """
        score = self.scores[name]
        follows_loss = score.is_smooth and score.metric.row_loss is not None
        return self.plan.states[name].loss if follows_loss else None

    def loss(self, name: str) -> pl.Expr:
        """Return an expression on `table` for a score's mean loss, null where the score is NaN."""
        return pl.when(pl.col(name).is_not_nan()).then(pl.col(str(self.loss_column(name))))

    def value(self, quantity: pl.Expr, partials: pl.DataFrame | None = None) -> Array:
        """Return the value of a quantity for each segment and model, with NaN for null.

        If `partials` is given, the scores are computed from those partial results instead, with one
        value for each of their rows. That needs scores whose partial results merge.
        """
        table = self.table
        if partials is not None:
            scores = {s.name: self.plan.states[s.name].value for s in self._scores_in(quantity)}
            table = partials.with_columns(**scores)
        return to_floats(table.with_columns(quantity.alias(":value"))[":value"])

    def estimates(self, quantities: Mapping[str, pl.Expr]) -> dict[str, Estimate]:
        """Return an `Estimate` of each quantity, by name, from each segment's own units alone.

        Smooth quantities use the delta method, and others the bootstrap. Any second scan runs now.
        """
        return self.pending_estimates(quantities)()

    def pending_estimates(self, quantities: Mapping[str, pl.Expr]) -> Pending[dict[str, Estimate]]:
        """Register the quantities, and return a function that gives an `Estimate` of each, by name.

        Calling that function runs the second scan, if it is still due, and any bootstrap.
        """
        smooth = {
            n: q for n, q in quantities.items() if all(s.is_smooth for s in self._scores_in(q))
        }
        pending_smooth = self._pending_delta_method_estimates(smooth) if smooth else lambda: {}

        def compute_estimates() -> dict[str, Estimate]:
            """Return each quantity's `Estimate`, with the variance inflated for any folds."""
            estimates = pending_smooth()
            for name in quantities.keys() - smooth.keys():
                estimates[name] = self._bootstrap_estimate(name, quantities[name])
            if self.variance_inflation is None:
                return estimates
            return {
                name: estimate.as_normal(self.variance_inflation)
                for name, estimate in estimates.items()
            }

        return compute_estimates

    def pooled_estimates(self, quantities: Mapping[str, pl.Expr]) -> dict[str, Estimate]:
        """Return an `Estimate` of each quantity, by name, prepared for a t test.

        The values are each segment's own. The skew, the kurtosis and a floor on the standard error
        draw on the model's other segments: see `Pool.prepare_for_test`.
        """
        return {
            name: self.pool.prepare_for_test(e) for name, e in self.estimates(quantities).items()
        }

    def linearize(self, quantity: pl.Expr, at: pl.DataFrame) -> tuple[Linearization, Array]:
        """Return a quantity's first-order expansion around the partial results `at`, and its size.

        The size, one for each row of `at`, is the sum of |slope| × magnitude over the moments that
        the quantity reads. The `Linearization`'s slopes are divided by it, so influences have to be
        multiplied by it to be in the quantity's units.
        """
        columns_read = {*quantity.meta.root_names()}
        states = [self.plan.states[score.name] for score in self._scores_in(quantity)]
        columns_read |= {column for state in states for column in state.value.meta.root_names()}
        moments = sorted(
            {c for s in states for c in s.columns("mean", "covariance")} & columns_read
        )
        size_of = magnitudes(self.plan, at, moments)
        slopes = gradient(partial(self.value, quantity), at, size_of)
        with np.errstate(all="ignore"):
            size = sum((abs(slopes[c]) * size_of[c] for c in moments), np.zeros(at.height))
            with_slope = (c for c in moments if np.nan_to_num(slopes[c]).any())
            scaled = {c: slopes[c] / np.where(size > 0, size, 1) for c in with_slope}
        return Linearization(states[0].weight, scaled, at), size

    def rests_on_extreme(self, quantity: pl.Expr) -> Array:
        """Return, for each segment, whether the quantity depends on a minimum or a maximum.

        It is also True for a quantity that takes no mean. The delta method fails in both cases.
        """
        states = [self.plan.states[score.name] for score in self._scores_in(quantity)]
        extremes = sorted({column for state in states for column in state.columns("min", "max")})
        has_moments = any(state.columns("mean") for state in states)
        moves = rests_on_extreme(partial(self.value, quantity), self.partials, extremes)
        return np.asarray(moves | (not has_moments))

    def subscribe_to_influences(
        self,
        quantities: Mapping[str, Linearization],
        reader: InfluenceConsumer,
        is_wanted: Array | bool = True,
    ) -> Pending[None]:
        """Register `reader` to be called with batches of the units' influences on the quantities.

        Return a function that runs the second scan if it is still due, and gives None. After that
        call, `reader` has seen every unit of the segments where `is_wanted`. A batch has the
        columns that `Influences` describes.
        """
        return self._units.subscribe(
            Influences(self.sample.segments, quantities, is_wanted), reader
        )

    def pending_power_sums(
        self, quantities: Mapping[str, Linearization], *, highest: int = 4
    ) -> Pending[dict[str, PowerSums]]:
        """Return a function that gives the `PowerSums` of each quantity's influences, by name.

        Powers above `highest` are NaN. The influences are leave-one-out changes.
        Calling the function runs the second scan if it is still due.
        """
        segments = self.sample.segments
        return pending_power_sums(self._units, segments, quantities, highest=highest)

    def resampled(self, quantities: Mapping[str, pl.Expr]) -> Iterator[bootstrap.Resampled]:
        """Return an iterator over batches of segments, with the quantities' bootstrap replicates.

        Segments with too few units, or in which no quantity is finite, are left out.
        """
        scores = {s.name: s for quantity in quantities.values() for s in self._scores_in(quantity)}
        is_wanted = pl.any_horizontal(quantity.is_finite() for quantity in quantities.values())
        rows = self.rows_where(is_wanted)
        return bootstrap.resampled(
            self.rows_in_memory, rows, [*scores.values()], quantities, self.confidence
        )

    def rows_where(self, condition: pl.Expr) -> pl.LazyFrame:
        """Return the data rows of the segments whose row in `table` meets a condition.

        A data row appears once for each model, and gains `ID`, its segment's position in `table`.
        """
        groups = self.rows_in_memory.groups(self.keys)
        rows = self.rows_in_memory.stacked()
        segments = self.table.with_row_index(ID).filter(condition).select(ID, *groups).lazy()
        return (
            rows.join(segments, groups, nulls_equal=True)
            if groups
            else rows.join(segments, how="cross")
        )

    def _scores_in(self, quantity: pl.Expr) -> list[Score]:
        """Return the scores that a quantity's expression names, each once."""
        names = dict.fromkeys(quantity.meta.root_names())
        return [self.scores[name] for name in names if name in self.scores]

    def _pending_delta_method_estimates(
        self, quantities: Mapping[str, pl.Expr]
    ) -> Pending[dict[str, Estimate]]:
        """Return a function that gives each smooth quantity's delta-method `Estimate`, by name.

        Calling it runs the second scan if that is still due.
        """
        linearized = {
            name: self.linearize(quantity, self.partials) for name, quantity in quantities.items()
        }
        linearizations = {
            _influence_column(name): linear for name, (linear, _) in linearized.items()
        }
        pending_sums = cache(self.pending_power_sums(linearizations))

        def delta_method_estimate(name: str) -> Estimate:
            """Return one quantity's `Estimate`, from the power sums of its jackknife influences."""
            powers, units, squared_shares = pending_sums()[_influence_column(name)]
            _, size = linearized[name]
            value = self.value(quantities[name])
            estimate = jackknife_estimate(value, powers, size, units, squared_shares)
            is_extreme = self.rests_on_extreme(quantities[name]) & np.isfinite(value)
            estimate = replace(
                estimate, reason=np.where(is_extreme, RESTS_ON_EXTREME, estimate.reason)
            )
            return estimate.mark_untestable((np.isnan(estimate.standard_error), NO_VALUE))

        return lambda: {name: delta_method_estimate(name) for name in quantities}

    def _bootstrap_estimate(self, name: str, quantity: pl.Expr) -> Estimate:
        """Return a quantity's `Estimate` with a bootstrap standard error, and no skew or kurtosis.

        Also store its percentile interval in `percentiles[name]`. A summary has no rows to
        resample, so there every segment is marked untestable.
        """
        value = self.value(quantity)
        scores = self._scores_in(quantity)
        tail = self.confidence.tail
        units, effective, error, lower, upper = np.full((5, self.table.height), np.nan)
        if self.sample.rows is None:
            unknown = estimate_without_skew(
                value, error, size=value, units=units, effective=effective
            )
            return replace(unknown, reason=np.where(np.isfinite(value), NEEDS_ROWS, NO_VALUE))
        for ids, *counts, values in self.resampled({name: quantity}):
            units[ids], effective[ids] = counts
            error[ids] = bootstrap.standard_error(values[name], effective[ids])
            lower[ids], upper[ids] = bootstrap.percentiles(values[name], effective[ids], tail)
            if len(scores) > 1:  # a difference, which is tested against 0
                error_with_ties = bootstrap.error_with_ties(values[name], value[ids])
                error[ids] = np.maximum(error[ids], error_with_ties)
        self.percentiles[name] = lower, upper
        size = np.sum([abs(to_floats(self.table[score.name])) for score in scores], axis=0)
        # A true tail quantile often lies beyond the sample's range, where no resample can reach.
        levels = (quantile.level for s in scores for quantile in s.metric.state.quantiles)
        outermost = max((abs(level - 0.5) for level in levels), default=0)
        may_lie_beyond_sample = (outermost > 0) & ((0.5 + outermost) ** self.pool.rows > tail)
        estimate = self.require_min_rows(
            estimate_without_skew(value, error, size, units, effective)
        )
        return estimate.mark_untestable(
            (may_lie_beyond_sample, TOO_FEW_UNITS), (np.isnan(error), UNSTABLE_BOOTSTRAP)
        )


def _influence_column(quantity: str) -> str:
    return f":{quantity} influence"


def _build_pool(sample: Sample) -> Pool:
    """Return the `Pool` of a sample, in which the segments of one model and target are a family."""
    segments = sample.segments
    family_keys = [*(key for key in sample.unpooled if key in sample.keys), MODEL]
    table = segments.table.with_row_index(ID).select(
        "n",
        family=pl.first(ID).over(family_keys).cast(pl.Int64),
        events=EVENTS if EVENTS in segments.table.columns else "n",
    )
    return Pool(table["family"].to_numpy(), to_floats(table["n"]), to_floats(table["events"]))
