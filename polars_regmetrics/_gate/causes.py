"""The causes of a null, NaN or infinite score on all rows."""

import polars as pl

from .._core.score import Score
from .._partials.counted_causes import counted_causes
from .._scans.causes import causes
from .._scans.sample import Sample
from .gate_input import GateInput


def causes_of(score: Score, overall: Sample, gate_input: GateInput) -> pl.DataFrame:
    """Return a table of why a score on all rows is null, NaN or infinite, with a row per cause.

    Its columns are any target's key, `MODEL`, the `cause` in words, and the count of `rows`.
    """
    if not score.merges:  # it has no partial results, but its rows are in memory
        return causes(overall.request.with_score(score).with_keys(*range(len(overall.keys))))
    return counted_causes(score, overall.segments, gate_input.input_names)
