"""The rule for a segment, against the baseline or a limit. See docs/methods.md.

A segment fails if it is consistently worse, by a test of its units, or grossly worse, by its counts
and means alone. Neither depends on the size of the model's errors in other segments.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import polars as pl

from .._core.direction import Direction
from .._core.lazy import Array, np, special
from .._inference.estimate import FEW_EVENTS
from .._inference.estimator import Estimator
from .._inference.gradient import to_floats
from .._inference.influence import Pending
from .._requests.pairing import VALUE
from .rule_rows import FAIL, NOT_TESTED, PASS, Verdict, untested_clause
from .threshold_tests import OneSidedTest, Threshold, ThresholdTests, all_of, any_of
from .yardsticks import ErrorScale, Yardstick

_MIN_EVENT_ROWS = 2


class SegmentTests:
    """Tests the score `VALUE` of each of the `segments`. The `whole` has it on all rows.

    A `pending` method starts its tests. Calling its result gives the scores by segment and model,
    with the columns `is_significant`, `is_gross` and `untested_reason`.
    """

    def __init__(self, segments: Estimator, whole: Estimator, max_ratio: float | None) -> None:
        self._segments = segments
        self._whole = whole
        self._max_ratio = max_ratio
        self._metric = segments.scores[VALUE].metric
        self._tests = ThresholdTests(segments)

    def pending_against_baseline(self, bounds: Sequence[pl.Expr]) -> Pending[pl.DataFrame]:
        """Start the tests that each score is past all the `bounds`, on one of its bad sides."""
        tests, is_gross = [], []
        for side in self._metric.direction.bad_sides:
            scale = ErrorScale(self._segments, self._whole, side)
            yardstick = scale.baseline()
            thresholds = (self._tests.threshold(bound, side) for bound in bounds)
            tests.append(all_of(self._pending_test(t, yardstick) for t in thresholds))
            is_gross.append(self._is_gross(scale, yardstick))
        pending_test = any_of(tests)
        return lambda: self._results(pending_test(), is_gross)

    def pending_against_limit(self, ends: Iterable[tuple[float, int]]) -> Pending[pl.DataFrame]:
        """Start the tests that each score is past one of the `ends`, each a number and its side."""
        tests, is_gross = [], []
        for end, side in ends:
            scale = ErrorScale(self._segments, self._whole, side)
            threshold = self._tests.threshold(pl.lit(end), side)
            yardstick = scale.limit(threshold)
            tests.append(self._pending_test(threshold, yardstick))
            is_gross.append(self._is_gross(scale, yardstick))
        pending_test = any_of(tests)
        # While a segment has few actuals other than 0, every model predicts too much there.
        is_too_early = self._segments.pool.lacks_events & (self._metric.direction == Direction.ZERO)
        return lambda: self._results(pending_test().unless(is_too_early, FEW_EVENTS), is_gross)

    def against_baseline_elsewhere(self) -> pl.DataFrame:
        """Return the scores with `is_gross`, for segments whose baseline is only in the `whole`."""
        sides = self._metric.direction.bad_sides
        scales = (ErrorScale(self._segments, self._whole, side) for side in sides)
        is_gross = [self._is_gross(scale, scale.baseline()) for scale in scales]
        height = self._segments.table.height
        return self._results(OneSidedTest(np.ones(height), np.full(height, "")), is_gross)

    def _pending_test(self, threshold: Threshold, yardstick: Yardstick) -> Pending[OneSidedTest]:
        """Start the test that each segment is consistently worse."""
        own, overall = (measure.added_spread for measure in yardstick)
        # A segment that has seen few of the rare events has not shown its spread.
        spread = np.where(self._segments.pool.lacks_events, np.fmax(own, overall), own)
        return self._tests.pending_test(threshold, lambda: spread / np.sqrt(self._rows))

    def _is_gross(self, scale: ErrorScale, yardstick: Yardstick) -> Array:
        """Flag each segment whose error is over `max_ratio` times the yardstick's, plus chance."""
        pool = self._segments.pool
        if self._max_ratio is None:
            return np.zeros(len(pool.rows), dtype=bool)
        # Where most actuals are 0, the others make nearly all of the loss.
        events = np.fmin(self._rows, pool.events).clip(_MIN_EVENT_ROWS)
        rows = np.where(pool.is_sparse, events, self._rows)
        usual = yardstick.in_segment.error
        # A baseline that was lucky on a few rows must block nothing.
        spread = np.fmax(yardstick.in_segment.spread, yardstick.on_all_rows.spread)
        with np.errstate(all="ignore"):
            chance = -special.stdtrit(rows + 1, self._tests.alpha) * spread / np.sqrt(rows)
            allowed = usual + (self._max_ratio - 1) * abs(usual) + chance
            return np.asarray(scale.model().error > allowed)

    @cached_property
    def _rows(self) -> Array:
        """Each segment's count of rows or, if its squared weights are known, Kish's equivalent."""
        segments = self._segments
        if VALUE not in segments.plan.weight_sums:
            return segments.pool.rows
        total, squares = (to_floats(segments.partials[c]) for c in segments.plan.weight_sums[VALUE])
        with np.errstate(all="ignore"):
            rows = total / squares * total
        return np.where(np.isfinite(rows) & (rows > 0), rows, segments.pool.rows)

    def _results(self, test: OneSidedTest, is_gross: Sequence[Array]) -> pl.DataFrame:
        return self._tests.scores_with(test).with_columns(is_gross=np.any(is_gross, axis=0))


class SegmentResult(NamedTuple):
    """What the tests found in one segment. A table of such results has these columns."""

    is_beyond: bool | None  # the score is on the bad side of the threshold; None without a score
    is_significant: bool  # it is consistently so
    is_gross: bool
    untested_reason: str | None

    @property
    def fails(self) -> bool:
        """Whether either test fails the segment. A score within its threshold never fails."""
        return (self.is_significant or self.is_gross) and self.is_beyond is not False

    def verdict(
        self, *, score: str, threshold: str, beyond: str, max_ratio: float | None
    ) -> Verdict:
        """Return the segment's status and reason. It passes only if it had enough data for a test.

        The phrases are such as "mae is 3", "the limit of 2" and "above the limit of 2".
        """
        if self.fails:
            claim = f"shown to be {beyond}" if self.is_significant else beyond
            if not self.is_gross:
                return Verdict(FAIL, f"{score}, {claim}")
            claim = f"{claim}, and" if self.is_beyond else "but its error is"
            return Verdict(FAIL, f"{score}, {claim} over the `max_ratio` of {max_ratio:g}")
        opening = f"{score}, {beyond}" if self.is_beyond else score
        if self.untested_reason:
            return Verdict(NOT_TESTED, f"{opening}, {untested_clause(self.untested_reason)}")
        if self.is_beyond:
            return Verdict(NOT_TESTED, f"{opening}, which chance could explain")
        return Verdict(PASS, f"{score}, within {threshold}")


def segment_results(table: pl.DataFrame) -> Iterable[SegmentResult]:
    """Read a `SegmentResult` from each row of a table that has its fields as columns."""
    return map(SegmentResult._make, table.select(SegmentResult._fields).iter_rows())
