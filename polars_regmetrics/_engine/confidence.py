"""The options of intervals and tests."""

from dataclasses import dataclass

from .._core.options import INNER_FRACTION, whole_number_rule

MAX_RESAMPLES = 1_000_000
_MIN_RESAMPLES_AT_95 = 40


@dataclass(frozen=True)
class Confidence:
    level: float = 0.95
    # For medians and ranks alone.
    resamples: int = 1000
    seed: int = 0

    def __post_init__(self) -> None:
        INNER_FRACTION.check("confidence", self.level)
        min_resamples = min(round(1 / self.tail), _MIN_RESAMPLES_AT_95)
        whole_number_rule(min_resamples, MAX_RESAMPLES).check("resamples", self.resamples)
        whole_number_rule(0).check("seed", self.seed)

    @property
    def enough_resamples(self) -> int:
        """With fewer, no resample would lie beyond a bound."""
        return min(max(self.resamples, round(1 / self.tail)), MAX_RESAMPLES)

    @property
    def alpha(self) -> float:
        return 1 - float(self.level)

    @property
    def tail(self) -> float:
        return self.alpha / 2
