"""What a segment learns from its model's other segments, since a small one may miss rare rows."""

from dataclasses import dataclass, replace

from .._core.lazy import Array, np
from .._engine.score import MIN_EVENTS
from .estimate import FEW_EVENTS, NO_EVENTS, Estimate


@dataclass(frozen=True)
class Pool:
    """For each segment its family, and how many rows and events (actuals other than 0) it has.

    Where the number of events is unknown it is NaN, and the rules on events do not apply.
    """

    family: Array
    rows: Array
    events: Array

    def family_total(self, values: Array) -> Array:
        """For each segment, the sum over its family."""
        return np.bincount(self.family, values)[self.family]

    @property
    def is_sparse(self) -> Array:
        """Most actuals are 0, but not all: ready-made errors are scored against 0 throughout."""
        rows = self.family_total(np.where(np.isnan(self.events), 0, self.rows))
        return np.asarray((self._family_events > 0) & (self._family_events < rows / 2))

    @property
    def _family_events(self) -> Array:
        return self.family_total(np.nan_to_num(self.events))

    @property
    def lacks_events(self) -> Array:
        return np.asarray(self.is_sparse & (self.events < MIN_EVENTS))

    @property
    def whole_lacks_events(self) -> Array:
        return np.asarray(self.is_sparse & (self.family_total(self.events) < MIN_EVENTS))

    def is_eventless(self, estimate: Estimate) -> Array:
        """Every actual is 0, in data that is not ready-made errors, which would vary."""
        return np.asarray((self.events == 0) & ((self._family_events > 0) | estimate.is_flat))

    def min_standard_error(self, estimate: Estimate) -> Array:
        """Where events are few, the standard error of a like number of rows from the whole."""
        rows = self.rows * estimate.effective_units / estimate.units
        variance = self.family_mean(
            estimate.standard_error**2 * rows, self.rows * (estimate.reason == "")
        )
        return np.where(self.lacks_events, np.sqrt(variance / rows), 0.0)

    def with_family_shape(self, estimate: Estimate) -> Estimate:
        """With the family's skew, kurtosis and any `least_error`."""
        with np.errstate(all="ignore"):
            n = estimate.effective_units
            weights = np.where((estimate.reason == "") & ~estimate.is_flat, n, 0)
            # The skew of a mean shrinks as 1 / √n, and its kurtosis as 1 / n.
            skew = self.family_mean(estimate.skew * np.sqrt(n), weights) / np.sqrt(n)
            kurtosis = self.family_mean(estimate.kurtosis * n, weights) / n
            # A standard error with a floor is no less sure than that floor, which all rows give.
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
        """Informed, and with a reason where even the whole has too few events."""
        pooled = self.with_family_shape(estimate)
        is_constant_without_events = (
            self.is_eventless(pooled) & pooled.is_flat & (estimate.value != 0)
        )
        return pooled.mark_untestable(
            (self.whole_lacks_events, FEW_EVENTS), (is_constant_without_events, NO_EVENTS)
        )

    def family_mean(self, values: Array, weights: Array) -> Array:
        """For each segment, the weighted mean of its family's finite values."""
        weights = np.where(np.isfinite(values), weights, 0)
        return np.asarray(
            self.family_total(np.nan_to_num(values) * weights) / self.family_total(weights)
        )
