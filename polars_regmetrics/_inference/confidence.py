"""The options of confidence intervals and significance tests."""

from dataclasses import dataclass

from .._core.options import INNER_FRACTION, whole_number_rule

MAX_RESAMPLES = 1_000_000
_MIN_RESAMPLES_AT_95 = 40


@dataclass(frozen=True)
class Confidence:
    """A confidence level with its bootstrap settings. Invalid values raise on creation."""

    level: float = 0.95
    # Only medians and ranks are bootstrapped, so only they use these two.
    resamples: int = 1000
    seed: int = 0

    def __post_init__(self) -> None:
        INNER_FRACTION.check("confidence", self.level)
        min_resamples = min(round(1 / self.tail), _MIN_RESAMPLES_AT_95)
        whole_number_rule(min_resamples, MAX_RESAMPLES).check("resamples", self.resamples)
        whole_number_rule(0).check("seed", self.seed)

    @property
    def resamples_to_draw(self) -> int:
        """The number of bootstrap resamples to draw: `resamples`, raised to at least 1 / `tail`.

        With fewer, no resample would lie beyond a bound. It is capped at `MAX_RESAMPLES`.
        """
        return min(max(self.resamples, round(1 / self.tail)), MAX_RESAMPLES)

    @property
    def alpha(self) -> float:
        """The significance level, 1 - `level`: 0.05 at 95% confidence."""
        return 1 - float(self.level)

    @property
    def tail(self) -> float:
        """The probability in each tail of a two-sided interval, `alpha` / 2."""
        return self.alpha / 2
