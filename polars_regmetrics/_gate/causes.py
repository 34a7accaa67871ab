"""Why one of the gate's scores is no number, from the counts of its partial results."""

from collections.abc import Iterator

import polars as pl

from .._core.rows import Cause
from .._engine.faults import NO_ROWS, UNEXPLAINED, BadInput, PossibleCause, find_causes
from .._engine.layout import MODEL
from .._engine.partials import MIGRATED, ROWS
from .._engine.sample import Sample
from .._engine.score import PREDICTED, Score
from .._tables import audit
from .gate_input import GateInput


def causes_of(score: Score, whole: Sample, gate_input: GateInput) -> pl.DataFrame:
    """The keys and `MODEL` of each value that is no number, with each `cause` and its `rows`."""
    if not score.merges:  # it has no partial results, but its rows are in memory
        return audit.causes(whole.request.with_score(score).with_keys(*range(len(whole.keys))))
    segments = whole.segments
    value = whole.plan.states[score.name].value.cast(pl.Float64)
    scored = pl.col(whole.plan.accounts[score.name].scored)
    table = find_causes(
        segments.table, whole.keys, value, scored, _suspects(score, whole, gate_input)
    )
    # Older files did not count bad values, so there a lack of causes proves nothing.
    is_migrated = segments.table.select((segments.rare_count(MIGRATED) > 0).any()).item()
    return table.filter(pl.col("cause") != UNEXPLAINED) if is_migrated else table


def _suspects(score: Score, whole: Sample, gate_input: GateInput) -> Iterator[PossibleCause]:
    yield PossibleCause(NO_ROWS, pl.lit(NO_ROWS.text), ROWS)
    for column, cause in whole.plan.faults[score.name]:
        rows = whole.segments.rare_count(column)
        if isinstance(cause, BadInput):
            ending = f" is {cause.kind}"
            yield PossibleCause(
                Cause(ending), _name_of(cause.slot, score, gate_input) + ending, rows
            )
        else:
            yield PossibleCause(cause, pl.lit(cause.text), rows)
    scored = whole.plan.accounts[score.name].scored
    for cause, condition in whole.plan.states[score.name].causes.items():
        yield PossibleCause(cause, pl.lit(cause.text), pl.when(condition).then(scored))


def _name_of(slot: str, score: Score, gate_input: GateInput) -> pl.Expr:
    """Words for an input, which are the same for rows as for a summary."""
    if slot in gate_input.input_names:
        return pl.lit(repr(gate_input.input_names[slot]))
    model = "'" + pl.col(MODEL).cast(pl.String) + "'"
    if slot == PREDICTED:
        return model
    option = next(path[0] for path, other in score.slots.items() if other == slot)
    return f"the `{option}` of " + model if slot in score.predictions else pl.lit(f"`{option}`")
