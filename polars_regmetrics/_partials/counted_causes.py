"""The causes of a null, NaN or infinite score, from the counts in its partial results."""

from collections.abc import Collection, Iterator, Mapping

import polars as pl

from .._core.faults import NO_ROWS, UNEXPLAINED, BadInput
from .._core.matching import TEMPLATE
from .._core.rows import Cause
from .._core.score import Score
from .._results.bad_scores import Explain, explanation
from .._results.layout import MODEL
from .faults import PossibleCause, find_causes
from .partials import ROWS, Partials
from .plan import rare_columns
from .score import PREDICTED


def counted_causes(score: Score, totals: Partials, names: Mapping[str, str]) -> pl.DataFrame:
    """Return a table of why a score is null, NaN or infinite, as `find_causes` does.

    `totals` has a row for each group and model. `names` are the user's for the actual and any
    weights, by slot.
    """
    value = totals.plan.states[score.name].value.cast(pl.Float64)
    scored = pl.col(totals.plan.row_counts[score.name].scored)
    table = find_causes(
        totals.table, totals.keys, value, scored, _possible_causes(score, totals, names)
    )
    # Where bad values were not counted, a lack of causes proves nothing.
    counts = totals.table.filter(scored > 0).select(rare_columns(totals.table.columns))
    lacks_counts = any(count.has_nulls() for count in counts)
    return table.filter(pl.col("cause") != UNEXPLAINED) if lacks_counts else table


def bad_predictions(totals: Partials, names: Mapping[str, str]) -> pl.DataFrame:
    """Return the keys, `MODEL`, `cause` and `rows` for each kind of NaN or infinite prediction.

    They count whether or not their rows are scored.
    """
    labels = totals.table.select(*totals.keys, MODEL)
    found = (
        totals.table.select(
            *labels.columns, cause=_name_of(bad.slot, score, names) + f" is {bad.kind}", rows=column
        )
        for score in totals.plan.scores
        for column, bad in totals.plan.faults[score.name]
        if isinstance(bad, BadInput) and bad.slot in score.predictions
        if column in totals.table.columns
    )
    nothing = labels.clear().hstack(pl.DataFrame(schema={"cause": pl.String, "rows": pl.Int64}))
    return pl.concat([nothing, *found]).filter(pl.col("rows") > 0)


def explain_by_counts(names: Mapping[str, str], *parts: Partials) -> Explain:
    """Return a function that explains NaN from cells with the same plan, without their rows."""

    def causes(score: Score, cells: Partials) -> pl.DataFrame:
        # Bad values are counted in every cell, but spoil only those that are scored.
        scored = cells.table.filter(pl.col(cells.plan.row_counts[score.name].scored) > 0)
        table = counted_causes(score, cells.with_table(scored).regrouped([]), names)
        return table.with_columns(metric=pl.lit(score.name))

    def name_of_bound(metric: str, model: str, end: str) -> str | None:
        name = parts[0].plan.metrics[metric].options.get(end)
        return name.replace(TEMPLATE, model) if isinstance(name, str) else None

    def explain(columns: Collection[str]) -> str:
        plan = parts[0].plan
        scores = [score for score in plan.scores if score.name in columns] or plan.scores
        tables = [causes(score, cells) for score in scores for cells in parts]
        if all(table["value"].count() == 0 for table in tables):
            return "the summary does not record why, but `audit` on the rows does."
        names_models = any(cells.table[MODEL].n_unique() > 1 for cells in parts)
        return explanation(tables, name_of_bound, names_models=names_models)

    return explain


def _possible_causes(
    score: Score, totals: Partials, names: Mapping[str, str]
) -> Iterator[PossibleCause]:
    """Yield each cause that could make the score no number, with its count of rows."""
    yield PossibleCause(NO_ROWS, pl.lit(NO_ROWS.text), ROWS)
    for column, cause in totals.plan.faults[score.name]:
        rows = totals.rare_count(column)
        if isinstance(cause, BadInput):
            ending = f" is {cause.kind}"
            yield PossibleCause(Cause(ending), _name_of(cause.slot, score, names) + ending, rows)
        else:
            yield PossibleCause(cause, pl.lit(cause.text), rows)
    scored = totals.plan.row_counts[score.name].scored
    for cause, condition in totals.plan.states[score.name].causes.items():
        yield PossibleCause(cause, pl.lit(cause.text), pl.when(condition).then(scored))


def _name_of(slot: str, score: Score, names: Mapping[str, str]) -> pl.Expr:
    """Return a text expression that names one of the score's inputs in a message, such as 'y'."""
    if slot in names:
        return pl.lit(repr(names[slot]))
    model = "'" + pl.col(MODEL).cast(pl.String) + "'"
    if slot == PREDICTED:
        return model
    option = next(path[0] for path, other in score.slots.items() if other == slot)
    return f"the `{option}` of " + model if slot in score.predictions else pl.lit(f"`{option}`")
