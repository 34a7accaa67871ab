"""Borrows strength from a model's other segments, since a small one may miss rare, large errors."""

from dataclasses import dataclass, replace

from .._core.lazy import Array, np
from .._partials.score import MIN_EVENTS
from .estimate import FEW_EVENTS, NO_EVENTS, Estimate


@dataclass(frozen=True)
class Pool:
    """The row and event counts with which the segments of a family inform each other's tests.

    Each array has an element for each segment. `family` is an integer label, shared by the segments
    of one model and target. An *event* is an actual other than 0. Where the number of events is
    unknown it is NaN, and the rules on events do not apply.
    """

    family: Array
    rows: Array
    events: Array

    def family_total(self, values: Array) -> Array:
        """Return, for each segment, the sum of `values` over all the segments of its family."""
        return np.bincount(self.family, values)[self.family]

    @property
    def is_sparse(self) -> Array:
        """Whether, for each segment, most but not all of its family's actuals are 0.

        All zeros do not count as sparse, since precomputed errors are scored against an actual of
        0.
        """
        rows = self.family_total(np.where(np.isnan(self.events), 0, self.rows))
        return np.asarray((self._family_events > 0) & (self._family_events < rows / 2))

    @property
    def _family_events(self) -> Array:
        """The number of non-zero actuals in each segment's family; unknown counts are left out."""
        return self.family_total(np.nan_to_num(self.events))

    @property
    def lacks_events(self) -> Array:
        """Whether each segment has under `MIN_EVENTS` non-zero actuals, in a mostly zero family."""
        return np.asarray(self.is_sparse & (self.events < MIN_EVENTS))

    @property
    def family_lacks_events(self) -> Array:
        """Whether each segment's family is mostly zeros, with under `MIN_EVENTS` other actuals."""
        return np.asarray(self.is_sparse & (self.family_total(self.events) < MIN_EVENTS))

    def is_eventless(self, estimate: Estimate) -> Array:
        """Return, for each segment, whether all its actuals are 0 and it is not precomputed errors.

        Precomputed errors are recognized by a family with no non-zero actual, and an estimate whose
        standard error is above 0.
        """
        return np.asarray(
            (self.events == 0) & ((self._family_events > 0) | estimate.has_no_variance)
        )

    def min_standard_error(self, estimate: Estimate) -> Array:
        """Return a floor for each segment's standard error, which is 0 unless it `lacks_events`.

        The floor is the standard error of equally many rows with the family's average variance.
        """
        rows = self.rows * estimate.effective_units / estimate.units
        variance = self.family_mean(
            estimate.standard_error**2 * rows, self.rows * (estimate.reason == "")
        )
        return np.where(self.lacks_events, np.sqrt(variance / rows), 0.0)

    def with_family_shape(self, estimate: Estimate) -> Estimate:
        """Return the estimate with `typical_skew` and `kurtosis` pooled over each segment's family.

        Where non-zero actuals are few, the standard error is raised to `min_standard_error`.
        Elsewhere a segment keeps its own kurtosis if that is larger. The value does not change.
        """
        with np.errstate(all="ignore"):
            n = estimate.effective_units
            weights = np.where((estimate.reason == "") & ~estimate.has_no_variance, n, 0)
            # The skew of a mean shrinks as 1 / √n, and its kurtosis as 1 / n.
            skew = self.family_mean(estimate.skew * np.sqrt(n), weights) / np.sqrt(n)
            kurtosis = self.family_mean(estimate.kurtosis * n, weights) / n
            # A floored standard error is as precise as its floor, which all the family's rows give.
            kurtosis_of_floor = kurtosis * n / self.family_total(weights)
            kurtosis = np.where(
                self.lacks_events, kurtosis_of_floor, np.fmax(estimate.kurtosis, kurtosis)
            )
            return replace(
                estimate,
                standard_error=np.maximum(
                    estimate.standard_error, self.min_standard_error(estimate)
                ),
                typical_skew=np.nan_to_num(skew).clip(-1, 1),
                kurtosis=np.nan_to_num(kurtosis).clip(0, 1),
            )

    def prepare_for_test(self, estimate: Estimate) -> Estimate:
        """Return the estimate `with_family_shape`, marked untestable where events are too few.

        That is where the entire family has too few non-zero actuals, or where a segment has none
        and its estimate is a non-zero constant.
        """
        pooled = self.with_family_shape(estimate)
        is_constant_without_events = (
            self.is_eventless(pooled) & pooled.has_no_variance & (estimate.value != 0)
        )
        return pooled.mark_untestable(
            (self.family_lacks_events, FEW_EVENTS), (is_constant_without_events, NO_EVENTS)
        )

    def family_mean(self, values: Array, weights: Array) -> Array:
        """Return, for each segment, the weighted mean of its family's finite values, or NaN."""
        weights = np.where(np.isfinite(values), weights, 0)
        return np.asarray(
            self.family_total(np.nan_to_num(values) * weights) / self.family_total(weights)
        )
