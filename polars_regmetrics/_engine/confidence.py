"""The options of intervals and tests."""

from dataclasses import dataclass

from .._core.options import INNER_FRACTION, whole

MAX_RESAMPLES = 1_000_000


@dataclass(frozen=True)
class Confidence:
    level: float = 0.95
    # For medians and ranks alone.
    resamples: int = 1000
    seed: int = 0

    def __post_init__(self) -> None:
        INNER_FRACTION.check("confidence", self.level)
        # With fewer, no resample would lie beyond a bound.
        whole(round(1 / self.tail), MAX_RESAMPLES).check("resamples", self.resamples)
        whole(0).check("seed", self.seed)

    @classmethod
    def at(cls, level: float) -> "Confidence":
        """For a table that takes no `resamples`."""
        INNER_FRACTION.check("confidence", level)
        return cls(level, min(MAX_RESAMPLES, max(cls.resamples, round(2 / (1 - float(level))))))

    @property
    def alpha(self) -> float:
        return 1 - float(self.level)

    @property
    def tail(self) -> float:
        return self.alpha / 2
