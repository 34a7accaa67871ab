"""Each model beside its baseline on the rows that both have, from their cells alone."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from .._core.warning import count_noun
from .cells import CELL, LEVELS, MAX_CELLS, PAIRING, Pairing
from .layout import MODEL
from .pairing import BASELINE, LEVEL_MISMATCHES, VALUE, paired_scores
from .partials import MAYBE_LABELLED, MIGRATED, ROWS, Partials
from .plan import LABELLED, Detail, Plan
from .request import model_column
from .score import ACTUAL, EVENTS, Score

_ROWS = ":rows"
_IS_SHARED = ":is shared"
_OBSTACLES = {
    Pairing.NO_CASES: (
        "they come from a log that does not name its cases: summarize it with `row=`, as in "
        "`rm.long('pred', model='model', row='id')`"
    ),
    Pairing.CONFLICTING_CASES: (
        "they come from a log in which the models differ on the actual, the weight or a key of "
        "some case: `compare` on its rows shows which"
    ),
    Pairing.TOO_MANY_CELLS: (
        f"the models lack so many different rows that cells times models exceed {MAX_CELLS:,} in "
        "some segment: summarize fewer models together, or compare on the rows"
    ),
}


class Paired(NamedTuple):
    partials: Partials  # by the same keys, for the models other than the baseline
    unpaired: Partials  # of `VALUE` alone, on the model's other rows
    remark: str  # words for the rows whose pairing is in doubt


def pair_cells_with_baseline(
    cells: Partials, score: Score, baseline: str, *, counts_unlike_levels: bool
) -> Paired:
    """One of the scores twice, as `VALUE` and `BASELINE`, as a scan `pair_with_baseline` gives it.

    Models of one summary pair cell by cell. What is left of a group, as of older files or of
    separate summaries, pairs if the two models have the same count and weight there.
    """
    counts = {"n": score.inputs, LABELLED: (ACTUAL,)}
    own = cells.narrow_to(Plan([score], counts, cells.plan.weights, Detail.TESTS))
    _require_pairing(own.table)
    table = own.table.with_columns(ROWS.alias(_ROWS))
    mine = table.filter(pl.col(MODEL) != baseline)
    theirs = table.filter(pl.col(MODEL) == baseline).drop(MODEL)
    cell = [*own.keys, CELL, _ROWS]
    partners = theirs.drop_nulls(CELL)
    by_cell = _joined(mine, partners, cell).with_columns(
        ((pl.col("n") > 0) & (_of_baseline("n") > 0)).alias(_IS_SHARED)
    )
    unmatched = mine.join(partners, cell, "anti", nulls_equal=True)
    by_count = _by_count(own.with_table(unmatched), theirs, by_cell.select(*cell, MODEL))
    plan = _paired_plan(score, baseline, own.plan.weights, counts_unlike_levels)
    parts = [Partials(_on_shared_rows(t, own, plan), own.keys, plan) for t in (by_cell, by_count)]
    unpaired = _on_other_rows([by_cell, by_count], own)
    return Paired(parts[0].merged(parts[1]), unpaired, _doubt(own.with_table(by_count)))


def _require_pairing(table: pl.DataFrame) -> None:
    found = table.filter(pl.col("n") > 0)[PAIRING].unique().to_list()
    for obstacle in (_OBSTACLES[pairing] for pairing in _OBSTACLES if pairing in found):
        raise ValueError(f"the summary cannot tell which rows its models share, as {obstacle}")


def _joined(
    mine: pl.DataFrame, theirs: pl.DataFrame, on: list[str], how: str = "inner"
) -> pl.DataFrame:
    return mine.join(theirs, on, how, suffix=" of the baseline", nulls_equal=True)  # type: ignore[arg-type]


def _of_baseline(column: str) -> pl.Expr:
    return pl.col(f"{column} of the baseline")


def _by_count(unmatched: Partials, theirs: pl.DataFrame, matched: pl.DataFrame) -> pl.DataFrame:
    """For each group and model, the rows that no cell paired, beside those of the baseline."""
    labels = [*unmatched.keys, MODEL]
    groups = unmatched.table.select(labels).unique()
    if unmatched.keys:
        candidates = groups.join(theirs, unmatched.keys, nulls_equal=True)
    else:
        candidates = groups.join(theirs, how="cross")
    spare = candidates.join(matched, matched.columns, "anti", nulls_equal=True)
    mine, theirs = (
        unmatched.plan.merged(table.lazy(), labels).collect() for table in (unmatched.table, spare)
    )
    (state,) = unmatched.plan.states.values()
    weight = pl.col(state.weight)
    other_weight = _of_baseline(state.weight)
    has_same_weight = weight.is_close(other_weight, rel_tol=1e-10, nans_equal=True)
    is_shared = (pl.col("n") == _of_baseline("n")) & has_same_weight
    return _joined(mine, theirs, labels, "left").with_columns(
        is_shared.fill_null(False).alias(_IS_SHARED)
    )


def _paired_plan(score: Score, baseline: str, weights: str | None, has_levels: bool) -> Plan:
    rival = score.with_slots(lambda slot: slot if slot == ACTUAL else model_column(slot, baseline))
    scores, counts = paired_scores(score, rival)
    return Plan(
        scores,
        counts | ({LEVEL_MISMATCHES: (LEVEL_MISMATCHES,)} if has_levels else {}),
        weights,
        Detail.TESTS,
    )


def _on_shared_rows(joined: pl.DataFrame, own: Partials, plan: Plan) -> pl.DataFrame:
    """The columns of the paired plan, from a table of a model's own and its baseline's."""
    (name,) = own.plan.states
    sources = {"n": pl.col("n"), EVENTS: pl.col(EVENTS)}
    for side, read in ((BASELINE, _of_baseline), (VALUE, pl.col)):
        targets = plan.columns[side]
        sources |= {targets[part]: read(c) for part, c in own.plan.columns[name].items()}
    columns = {
        column: plan.reductions[column].only_if(pl.col(_IS_SHARED), source)
        for column, source in sources.items()
    }
    columns |= {"n_missing": ROWS - columns["n"], LABELLED: pl.col(LABELLED)}
    columns |= {c: pl.col(c) for c in (MIGRATED, MAYBE_LABELLED) if c in own.table.columns}
    if LEVEL_MISMATCHES in plan.counts:
        differs = pl.col(LEVELS) != _of_baseline(LEVELS) if LEVELS in joined.columns else False
        columns[LEVEL_MISMATCHES] = pl.when(differs).then(ROWS).otherwise(0)
    return joined.select(*own.keys, MODEL, **columns)


def _on_other_rows(joined: Sequence[pl.DataFrame], own: Partials) -> Partials:
    """A model's score as `VALUE`, on the rows that it does not share with its baseline."""
    columns = {
        name: reduction.only_if(~pl.col(_IS_SHARED), pl.col(name))
        for name, reduction in own.plan.reductions.items()
    }
    columns["n_missing"] = ROWS - columns["n"]
    first, *rest = (
        own.with_table(table.select(*own.keys, MODEL, f"^{MIGRATED}$", **columns))
        for table in joined
    )
    (score,) = own.plan.scores
    plan = Plan([score.named(VALUE)], {"n": score.inputs}, own.plan.weights, Detail.TESTS)
    return first.merged(*rest).narrow_to(plan)


def _doubt(by_count: Partials) -> str:
    """Words for the rows that were paired by count, although the models may lack different ones."""
    lacks_rows = pl.col("n") < pl.col(LABELLED) + by_count.rare_count(MAYBE_LABELLED)
    doubtful = by_count.table.filter(_IS_SHARED, lacks_rows).group_by(MODEL).agg(pl.sum("n"))
    if not (most := max(doubtful["n"], default=0)):
        return ""
    return (
        f"{count_noun(most, 'row')} are paired by their counts alone, as they come from "
        "older files "
        "or separate summaries. Rows are missing there, so the models may not have the same ones."
    )
