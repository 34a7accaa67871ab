"""The options and limits that both ways of resampling share."""

from dataclasses import dataclass

from .._core.options import INNER_FRACTION, whole

UNIT = ":unit"  # the position of a segment and model in its table

# With fewer rows or clusters to draw from than this, no interval holds its level.
MIN_DRAWS = 10
MAX_BLOCKS = 1024


@dataclass(frozen=True)
class Resampling:
    confidence: float
    resamples: int
    seed: int

    def __post_init__(self) -> None:
        INNER_FRACTION.check("confidence", self.confidence)
        # Or no resample would lie beyond a bound.
        whole(round(1 / self.tail)).check("resamples", self.resamples)
        whole(0).check("seed", self.seed)

    @property
    def tail(self) -> float:
        return (1 - float(self.confidence)) / 2
