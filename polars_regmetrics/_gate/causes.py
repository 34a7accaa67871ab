"""The causes of a null, NaN or infinite score, from the counts in its partial results."""

from collections.abc import Iterator

import polars as pl

from .._core.faults import NO_ROWS, UNEXPLAINED, BadInput
from .._core.rows import Cause
from .._core.score import Score
from .._partials.faults import PossibleCause, find_causes
from .._partials.partials import MIGRATED, ROWS
from .._partials.score import PREDICTED
from .._results.layout import MODEL
from .._scans.causes import causes
from .._scans.sample import Sample
from .gate_input import GateInput


def causes_of(score: Score, overall: Sample, gate_input: GateInput) -> pl.DataFrame:
    """Return a table of why a score on all rows is null, NaN or infinite, with a row per cause.

    Its columns are any target's key, `MODEL`, the `cause` in words, and the count of `rows`.
    """
    if not score.merges:  # it has no partial results, but its rows are in memory
        return causes(overall.request.with_score(score).with_keys(*range(len(overall.keys))))
    segments = overall.segments
    value = overall.plan.states[score.name].value.cast(pl.Float64)
    scored = pl.col(overall.plan.row_counts[score.name].scored)
    table = find_causes(
        segments.table, overall.keys, value, scored, _possible_causes(score, overall, gate_input)
    )
    # Older files did not count bad values, so there a lack of causes proves nothing.
    is_migrated = segments.table.select((segments.rare_count(MIGRATED) > 0).any()).item()
    return table.filter(pl.col("cause") != UNEXPLAINED) if is_migrated else table


def _possible_causes(
    score: Score, overall: Sample, gate_input: GateInput
) -> Iterator[PossibleCause]:
    """Yield each cause that could make the score no number, with its count of rows."""
    yield PossibleCause(NO_ROWS, pl.lit(NO_ROWS.text), ROWS)
    for column, cause in overall.plan.faults[score.name]:
        rows = overall.segments.rare_count(column)
        if isinstance(cause, BadInput):
            ending = f" is {cause.kind}"
            yield PossibleCause(
                Cause(ending), _name_of(cause.slot, score, gate_input) + ending, rows
            )
        else:
            yield PossibleCause(cause, pl.lit(cause.text), rows)
    scored = overall.plan.row_counts[score.name].scored
    for cause, condition in overall.plan.states[score.name].causes.items():
        yield PossibleCause(cause, pl.lit(cause.text), pl.when(condition).then(scored))


def _name_of(slot: str, score: Score, gate_input: GateInput) -> pl.Expr:
    """Return a text expression that names one of the score's inputs in a message, such as 'y'."""
    if slot in gate_input.input_names:
        return pl.lit(repr(gate_input.input_names[slot]))
    model = "'" + pl.col(MODEL).cast(pl.String) + "'"
    if slot == PREDICTED:
        return model
    option = next(path[0] for path, other in score.slots.items() if other == slot)
    return f"the `{option}` of " + model if slot in score.predictions else pl.lit(f"`{option}`")
