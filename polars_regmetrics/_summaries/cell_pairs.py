"""Pairs each model with its baseline on the rows that both have, using only stored cells."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from .._core.score import Score
from .._core.warning import count_noun
from .._partials.case_counts import is_close, mean_actual, mean_actuals_agree
from .._partials.cells import CELL, LEVELS, MAX_CELLS, PAIRING, Pairing
from .._partials.partials import ROWS, Partials
from .._partials.plan import ACTUAL_MEAN, LABELLED, Detail, Plan
from .._partials.score import ACTUAL, EVENTS
from .._requests.pairing import BASELINE, LEVEL_MISMATCHES, VALUE, paired_scores
from .._requests.request import model_column
from .._results.layout import MODEL

_CELL_ROWS = ":rows"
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
        "the models are missing too many different sets of rows (in some segment, patterns of "
        f"nulls times models exceed {MAX_CELLS:,}): summarize fewer models together, or compare on "
        "the rows"
    ),
}


class Paired(NamedTuple):
    """The partial results of models paired with a baseline, and of the rows left unpaired."""

    partials: Partials  # `VALUE` and `BASELINE` on the shared rows, for each other model
    unpaired: Partials  # `VALUE` alone, on the model's rows that the baseline lacks
    caveat: str  # a warning about rows whose pairing is uncertain, or ""
    unlike_rows: dict[str, int]  # by model: summarized apart from the baseline's, and not paired


def pair_cells_with_baseline(
    cells: Partials, score: Score, baseline: str, *, counts_level_mismatches: bool
) -> Paired:
    """Return partial results that score each model and the baseline on the rows that both have.

    The two scores are named `VALUE` and `BASELINE`, as in a scan of `pair_with_baseline`. The
    result also holds each model's score on its unpaired rows, and any warning.

    Models of one summary pair cell by cell. The rest of a group, such as rows from separate
    summaries, pairs if the two models have the same count, weight and mean actual there.
    """
    counts = {"n": score.inputs, LABELLED: (ACTUAL,)}
    score_cells = cells.narrow_to(Plan([score], counts, cells.plan.weights, Detail.TESTS))
    _require_pairing(score_cells.table)
    table = score_cells.table.with_columns(ROWS.alias(_CELL_ROWS), cells.table[ACTUAL_MEAN])
    candidate_cells = table.filter(pl.col(MODEL) != baseline)
    baseline_cells = table.filter(pl.col(MODEL) == baseline).drop(MODEL)
    cell_keys = [*score_cells.keys, CELL, _CELL_ROWS]
    pairable_cells = baseline_cells.drop_nulls(CELL)
    by_cell = _join_baseline(candidate_cells, pairable_cells, cell_keys).with_columns(
        ((pl.col("n") > 0) & (_baseline_column("n") > 0)).alias(_IS_SHARED)
    )
    unmatched = candidate_cells.join(pairable_cells, cell_keys, "anti", nulls_equal=True)
    by_count = _pair_by_count(
        score_cells.with_table(unmatched), baseline_cells, by_cell.select(*cell_keys, MODEL)
    )
    plan = _paired_plan(score, baseline, score_cells.plan.weights, counts_level_mismatches)
    parts = [
        Partials(_shared_rows_table(t, score_cells, plan), score_cells.keys, plan)
        for t in (by_cell, by_count)
    ]
    unpaired = _unpaired_partials([by_cell, by_count], score_cells)
    return Paired(
        partials=parts[0].merged(parts[1]),
        unpaired=unpaired,
        caveat=_paired_by_count_caveat(by_count),
        unlike_rows=_count_unlike_rows(by_count),
    )


def _require_pairing(table: pl.DataFrame) -> None:
    """Raise ValueError if the `PAIRING` of any cell with scored rows says it cannot be paired."""
    pairings = table.filter(pl.col("n") > 0)[PAIRING].unique().to_list()
    for pairing, obstacle in _OBSTACLES.items():
        if pairing in pairings:
            raise ValueError(f"the summary cannot tell which rows its models share, as {obstacle}")


def _join_baseline(
    candidates: pl.DataFrame, baseline: pl.DataFrame, on: list[str], how: str = "inner"
) -> pl.DataFrame:
    """Return `candidates` joined to `baseline` on the keys `on`, where null keys match.

    Any other column that both have gets the suffix " of the baseline" for the baseline's value.
    """
    return candidates.join(baseline, on, how, suffix=" of the baseline", nulls_equal=True)  # type: ignore[arg-type]


def _baseline_column(column: str) -> pl.Expr:
    """Return an expression for the baseline's copy of a column, after `_join_baseline`."""
    return pl.col(f"{column} of the baseline")


def _pair_by_count(
    unmatched: Partials, baseline_cells: pl.DataFrame, matched: pl.DataFrame
) -> pl.DataFrame:
    """Return a row for each group and model that merges its cells which matched no baseline cell.

    The baseline's unmatched cells are merged likewise, and joined on as further columns.
    `_IS_SHARED` is true where the two sides have the same count, weight and mean actual.
    """
    labels = [*unmatched.keys, MODEL]
    groups = unmatched.table.select(labels).unique()
    if unmatched.keys:
        baseline_in_groups = groups.join(baseline_cells, unmatched.keys, nulls_equal=True)
    else:
        baseline_in_groups = groups.join(baseline_cells, how="cross")
    baseline_unmatched = baseline_in_groups.join(matched, matched.columns, "anti", nulls_equal=True)
    model_totals, baseline_totals = (
        unmatched.with_table(table)
        .regrouped(unmatched.keys)
        .table.join(table.group_by(labels).agg(mean_actual("n")), labels, nulls_equal=True)
        for table in (unmatched.table, baseline_unmatched)
    )
    (state,) = unmatched.plan.states.values()
    is_shared = (
        (pl.col("n") == _baseline_column("n"))
        & is_close(pl.col(state.weight), _baseline_column(state.weight))
        & mean_actuals_agree(pl.col(ACTUAL_MEAN), _baseline_column(ACTUAL_MEAN))
    )
    return _join_baseline(model_totals, baseline_totals, labels, "left").with_columns(
        is_shared.fill_null(False).alias(_IS_SHARED)
    )


def _paired_plan(score: Score, baseline: str, weights: str | None, has_levels: bool) -> Plan:
    """Return the plan that scores a model as `VALUE` and its baseline as `BASELINE` on shared rows.

    If `has_levels`, it also counts the cases in which their quantile levels differ.
    """
    baseline_score = score.with_slots(
        lambda slot: slot if slot == ACTUAL else model_column(slot, baseline)
    )
    scores, counts = paired_scores(score, baseline_score)
    return Plan(
        scores,
        counts | ({LEVEL_MISMATCHES: (LEVEL_MISMATCHES,)} if has_levels else {}),
        weights,
        Detail.TESTS,
    )


def _shared_rows_table(joined: pl.DataFrame, score_cells: Partials, plan: Plan) -> pl.DataFrame:
    """Return the table of partial results for the paired `plan`, with a row for each `joined` row.

    `score_cells` holds one score's partial results for each model and cell, and `joined` is its
    table with the baseline's columns beside each model's. The result has the keys, `MODEL` and the
    plan's columns. In a cell that either model lacks, both scores are empty and the rows count as
    missing.
    """
    (name,) = score_cells.plan.states
    sources = {"n": pl.col("n"), EVENTS: pl.col(EVENTS)}
    for side, read in ((BASELINE, _baseline_column), (VALUE, pl.col)):
        targets = plan.columns[side]
        sources |= {targets[part]: read(c) for part, c in score_cells.plan.columns[name].items()}
    columns = {
        column: plan.reductions[column].only_if(pl.col(_IS_SHARED), source)
        for column, source in sources.items()
    }
    columns |= {"n_missing": ROWS - columns["n"], LABELLED: pl.col(LABELLED)}
    if LEVEL_MISMATCHES in plan.counts:
        differs = pl.col(LEVELS) != _baseline_column(LEVELS) if LEVELS in joined.columns else False
        columns[LEVEL_MISMATCHES] = pl.when(differs).then(ROWS).otherwise(0)
    return joined.select(*score_cells.keys, MODEL, **columns)


def _unpaired_partials(joined: Sequence[pl.DataFrame], score_cells: Partials) -> Partials:
    """Return partial results of each model's score on the rows that its baseline lacks.

    The score is named `VALUE`, and there is a row for each group and model.
    """
    columns = {
        name: reduction.only_if(~pl.col(_IS_SHARED), pl.col(name))
        for name, reduction in score_cells.plan.reductions.items()
    }
    columns["n_missing"] = ROWS - columns["n"]
    first, *rest = (
        score_cells.with_table(table.select(*score_cells.keys, MODEL, **columns))
        for table in joined
    )
    (score,) = score_cells.plan.scores
    plan = Plan([score.named(VALUE)], {"n": score.inputs}, score_cells.plan.weights, Detail.TESTS)
    return first.merged(*rest).narrow_to(plan)


def _has_means() -> pl.Expr:
    return pl.col(ACTUAL_MEAN).is_not_null() & _baseline_column(ACTUAL_MEAN).is_not_null()


def _count_unlike_rows(by_count: pl.DataFrame) -> dict[str, int]:
    unlike = by_count.filter(~pl.col(_IS_SHARED), _has_means())
    return dict(unlike.group_by(MODEL).agg(pl.sum("n")).rows())


def _paired_by_count_caveat(by_count: pl.DataFrame) -> str:
    """Return a warning about the rows whose pairing rests on their count, or "".

    Those have no stored mean actual, or lack predictions in a group where a mean may agree by
    chance. The count given is that of the most affected model.
    """
    doubtful = by_count.filter(_IS_SHARED, ~_has_means() | (pl.col("n") < pl.col(LABELLED)))
    if not (most_rows := max(doubtful.group_by(MODEL).agg(pl.sum("n"))["n"], default=0)):
        return ""
    return (
        f"On {count_noun(most_rows, 'row')}, the summaries do not show that the models have the "
        "same rows. They are paired by their counts alone, unless their mean actuals differ."
    )
