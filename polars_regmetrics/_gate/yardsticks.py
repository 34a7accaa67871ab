"""A segment's error, and the yardstick that it is held to: the baseline, or a limit.

An error is a score's distance from the good end of its range, or the root of that for a squared
error such as MSE or 1 − R². A yardstick's spread says how much one row may vary. Both follow from
counts and means, so they do not depend on how the rows are clustered.
"""

import math
from typing import NamedTuple

import polars as pl

from .._core.definition import ANY_VALUE
from .._core.direction import Direction
from .._core.lazy import Array, np
from .._inference.estimator import Estimator
from .._inference.gradient import magnitudes, to_floats
from .._requests.pairing import BASELINE, VALUE
from .._results.layout import MODEL
from .threshold_tests import Threshold

# This share of the spread is added to that of the units. Without it, a model that is very slightly
# worse on each of a few units fails.
_ADDED_SHARE = 0.25
_STEP = 1e-4  # of a mean loss, to find how fast the error follows it


class Measure(NamedTuple):
    """A model's or a yardstick's error, with an element for each segment."""

    error: Array
    spread: Array
    added_spread: Array  # the part of it that the capped t test adds, in units of the mean loss


class Yardstick(NamedTuple):
    """What each segment is held to."""

    in_segment: Measure
    on_all_rows: Measure


class ErrorScale:
    """Measures the errors of segments on one `side`: 1 for too high, and -1 for too low.

    A metric that divides its mean loss by something of the actuals, as R² and WAPE do, divides by
    that of all rows, the `whole`. So segments compare, and a constant target still has an error.
    """

    def __init__(self, segments: Estimator, whole: Estimator, side: int) -> None:
        self._segments = segments
        self._whole = whole
        self._side = side
        self._metric = segments.scores[VALUE].metric
        labels = [*whole.keys, MODEL]
        self._whole_by_segment = segments.table.select(labels).join(
            whole.table, labels, "left", nulls_equal=True, maintain_order="left"
        )

    def model(self) -> Measure:
        """Return the model's own error in each segment."""
        return self._measure_column(self._segments, self._segments.table, VALUE)

    def baseline(self) -> Yardstick:
        """Return the baseline as a yardstick. Segments that lack it get its score on all rows."""
        on_all_rows = self._measure_column(self._whole, self._whole_by_segment, BASELINE)
        if BASELINE not in self._segments.scores:
            return Yardstick(on_all_rows, on_all_rows)
        in_segment = self._measure_column(self._segments, self._segments.table, BASELINE)
        return Yardstick(in_segment, on_all_rows)

    def limit(self, limit: Threshold) -> Yardstick:
        """Return a limit as a yardstick. A segment without a score has none."""
        on_all_rows = self._measure_score(self._segments.value(limit.score))
        if limit.loss is None:
            return Yardstick(on_all_rows, on_all_rows)
        allowed = np.where(self._segments.table[VALUE].is_null(), np.nan, limit.loss)
        in_segment = self._measure_loss(allowed, abs(allowed))
        if self._metric.direction != Direction.ZERO:
            return Yardstick(in_segment, on_all_rows)
        # A limit on a bias does not say how large the errors are that cancel in it, so the
        # segment's own stand in. The t test adds just those that cancel, so that no growing bias
        # is cleared. It adds them in full, since a few rows may lack the rare ones.
        loss, size = _loss_and_size(self._segments, self._segments.table, VALUE)
        with np.errstate(all="ignore"):
            added = np.fmax(in_segment.added_spread, size - self._side * loss)
        return Yardstick(in_segment._replace(added_spread=added), self.model())

    def _measure_column(self, estimator: Estimator, table: pl.DataFrame, name: str) -> Measure:
        if estimator.loss_column(name) is None:
            measure = self._measure_score(to_floats(table[name]))
        else:
            measure = self._measure_loss(*_loss_and_size(estimator, table, name))
        is_unsigned = name == BASELINE and self._metric.direction == Direction.ZERO
        return measure._replace(error=abs(measure.error)) if is_unsigned else measure

    def _measure_score(self, score: Array) -> Measure:
        low, high = self._metric.range
        good_end = low if self._side > 0 else high
        error = self._side * (score - (good_end if math.isfinite(good_end) else 0))
        if self._metric.is_squared:
            error = np.sign(error) * np.sqrt(abs(error))
        # That is √(p(1 − p)) for a share, and √(1 − r²) for a correlation.
        is_bounded = high == 1 and math.isfinite(low)
        spread = np.sqrt(((score - low) * (high - score)).clip(0)) if is_bounded else abs(error)
        return Measure(error, spread, np.zeros(len(score)))

    def _measure_loss(self, loss: Array, size: Array) -> Measure:
        """Return the `Measure` of a mean loss. `size` is the mean of the absolute losses."""
        with np.errstate(all="ignore"):
            score, nearby_score, score_of_size = self._scores_at(loss, loss - _STEP * size, size)
            error, spread, _ = self._measure_score(score)
            if self._metric.range == ANY_VALUE:  # as in a bias, whose errors cancel
                spread = abs(score_of_size)
            change = abs(error - self._measure_score(nearby_score).error)
            spread_of_loss = np.nan_to_num(spread * _STEP * size / change, posinf=0)
        # Twenty hits in a row are no proof of a share above 95%.
        share = 1 if self._metric.range == (0, 1) else _ADDED_SHARE
        return Measure(error, spread, share * spread_of_loss)

    def _scores_at(self, *losses: Array) -> Array:
        """Return the scores that all rows would have with these mean losses of each segment."""
        state = self._whole.plan.states[VALUE]
        partials = pl.concat([self._whole_by_segment] * len(losses)).with_columns(
            pl.Series(state.loss, np.concatenate(losses)),
            **dict.fromkeys(state.columns("any"), False),  # another segment's bad values
        )
        return to_floats(partials.select(state.value).to_series()).reshape(len(losses), -1)


def _loss_and_size(estimator: Estimator, table: pl.DataFrame, name: str) -> tuple[Array, Array]:
    loss = str(estimator.loss_column(name))
    return to_floats(table[loss]), magnitudes(estimator.plan, table, [loss])[loss]
