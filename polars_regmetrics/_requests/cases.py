"""Checks the cases of a log, and marks them or pivots it so that its models stand side by side.

A log has one row for each prediction. A case is one thing to predict, identified by `row=`.
"""

import operator
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce

import polars as pl

from .._core.engines import collect
from .._core.warning import count_noun
from .._partials.cells import CASE_INPUTS, IS_FIRST_OF_CASE, LEVELS
from .._queries.hashing import hash_integers, hash_text, uint64
from .._queries.partitions import concat_via_disk, partitions
from .._results.layout import MODEL
from .request import LogRequest, Origin, Request, WideRequest, model_column, wide_sources

_POSITION = ":place"  # the row's index within its partition
_CASE = ":case"  # the index of the first row of the same case
_SKIPPED = ":skipped"  # true in a row added for a case that a model skipped, else null
_MAX_FILLED = 2_000_000  # about the most skipped predictions that are made at once


class _DisagreementError(Exception):
    """Raised when the models' rows of one case differ in a shared column, such as the actual."""


def materialize_log(log: LogRequest) -> LogRequest:
    """Return the log with its rows stored for rereading, in memory or in temporary files."""
    if log.origin.rows_in_memory:
        return log.in_memory()
    if log.origin.scratch:
        return log
    rows, scratch = concat_via_disk(log.batches())
    return replace(log, rows=rows, origin=Origin(is_repeatable=True, scratch=scratch))


def require_distinct_cases(log: LogRequest) -> None:
    """Raise ValueError if a model has more than one row for the same case."""
    for _ in _checked_partitions(log):
        pass


def with_skipped_cases(log: LogRequest) -> Request:
    """Return the log as a wide request, with a null prediction for each case a model skipped.

    If the models disagree on a case's actual, weight or keys, it stays a log: it gains rows for the
    skipped cases, and `disagreement` describes the conflict. Raise ValueError if a model has a case
    twice.
    """
    parts = (_pivot_models(log, rows) for rows in _parts_to_fill(log))
    return _if_models_agree(log, log.recast(WideRequest), parts)


def with_marked_cases(log: LogRequest) -> Request:
    """Return the log with the marks from which a scan counts the cases that a model skipped.

    Unlike the wide form, it does not grow with the number of models. If they disagree on a case, or
    one has a case twice, this is `with_skipped_cases`.
    """
    parts = (_mark_cases(log, rows) for rows in _checked_partitions(log))
    return _if_models_agree(log, replace(log, marks_cases=True), parts)


def _if_models_agree(log: LogRequest, form: Request, parts: Iterator[pl.DataFrame]) -> Request:
    """Return `form` with the `parts` as its rows or, if making them fails, the filled log."""
    try:
        rows, scratch = concat_via_disk(parts)
    except _DisagreementError as error:
        disagreement = str(error)
    else:
        sources = wide_sources(log, log.models())
        return replace(form, rows=rows, sources=sources, origin=_stored_origin(log, scratch))
    return replace(_add_skipped_rows(log), disagreement=disagreement)


def _stored_origin(log: LogRequest, scratch: object) -> Origin:
    return (
        Origin(is_repeatable=True, scratch=scratch)
        if scratch
        else replace(log.origin, is_repeatable=True)
    )


def _parts_to_fill(log: LogRequest) -> Iterator[pl.DataFrame]:
    """Yield the `_checked_partitions`, split further if their models skipped very many cases."""
    for rows in _checked_partitions(log):
        skipped = (rows[_CASE] == rows[_POSITION]).sum() * len(log.models()) - rows.height
        if (count := int(skipped) // _MAX_FILLED + 1) == 1:
            yield rows
            continue
        part = pl.col(_CASE).cast(pl.Int64) * count // rows.height
        for _, piece in rows.group_by(part.alias(":part"), maintain_order=True):
            yield _numbered(log, piece.drop(_POSITION, _CASE))


def _numbered(log: LogRequest, rows: pl.DataFrame) -> pl.DataFrame:
    rows = rows.with_row_index(_POSITION)
    return rows.with_columns(pl.first(_POSITION).over(log.roles.row).alias(_CASE))


def _checked_partitions(log: LogRequest) -> Iterator[pl.DataFrame]:
    """Yield the log's rows in DataFrames that never split a case. Raise if a model repeats a case.

    Each gains `_POSITION`, the row's index, and `_CASE`, the index of the first row of its case.
    """
    for part in [log.rows] if log.origin.rows_in_memory else partitions(log.rows, log.roles.row):
        rows = _numbered(log, collect(part))
        if rows.n_unique([_CASE, MODEL]) < rows.height:
            repeats = rows.filter(pl.struct(_CASE, MODEL).is_duplicated())
            raise ValueError(
                f"the model {repeats[MODEL][0]!r} has {log.describe_case(repeats)} more than once: "
                "drop the repeats, or add to `row` the columns that tell them apart. If they are a "
                "forecast's quantiles or samples, give `rm.long` that column as `quantile=` or "
                "`sample=`"
            )
        yield rows


def _disagreeing_rows(rows: pl.DataFrame, name: str) -> pl.DataFrame:
    """Return the rows whose value in column `name` differs from that in their case's first row."""
    return rows.filter(pl.col(name).ne_missing(pl.col(name).gather(_CASE)))


def _require_agreement(log: LogRequest, rows: pl.DataFrame) -> None:
    """Raise `_DisagreementError` if the models' rows of a case differ in a shared column."""
    for name in log.shared_columns():
        if name not in log.roles.row and (differing := _disagreeing_rows(rows, name)).height:
            raise _DisagreementError(
                f"{log.sources[name].name!r} differs between models in "
                f"{count_noun(differing[_CASE].n_unique(), 'case')}: "
                f"for {log.describe_case(differing)} it is "
                f"{rows[name][differing[_CASE][0]]!r} and {differing[name][0]!r}"
            )


def _mark_cases(log: LogRequest, rows: pl.DataFrame) -> pl.DataFrame:
    """Return the rows with `IS_FIRST_OF_CASE`, and with `CASE_INPUTS`."""
    _require_agreement(log, rows)
    model = hash_integers(pl.col(MODEL).to_physical().cast(pl.UInt64))

    def hash_if_given(slot: str) -> pl.Expr:
        word = pl.col(slot) if slot == LEVELS else hash_text(slot)
        value = hash_integers(word ^ model) if slot in log.model_slots else word
        return pl.when(pl.col(slot).is_not_null()).then(value).otherwise(uint64(0))

    own = reduce(operator.add, map(hash_if_given, log.model_slots))
    shared = reduce(operator.add, map(hash_if_given, log.input_names))
    if log.weights is not None:
        shared += pl.col(log.weights).eq_missing(0).cast(pl.UInt64)
    # Summed by case and gathered, which takes half the time of a window.
    cases = collect(rows.lazy().group_by(_CASE).agg(own.sum().alias(CASE_INPUTS)), rows.height)
    sums = pl.zeros(rows.height, pl.UInt64, eager=True).scatter(cases[_CASE], cases[CASE_INPUTS])
    marks = {
        IS_FIRST_OF_CASE: pl.col(_POSITION) == pl.col(_CASE),
        CASE_INPUTS: shared + sums.gather(rows[_CASE]),
    }
    return rows.with_columns(**marks).drop(_POSITION, _CASE)


def _pivot_models(log: LogRequest, rows: pl.DataFrame) -> pl.DataFrame:
    """Return a row for each case, with the shared columns and each model's, null if it skipped."""
    _require_agreement(log, rows)
    cases = rows.filter(pl.col(_POSITION) == pl.col(_CASE)).drop(MODEL, *log.model_slots)
    numbered = rows.select(MODEL, _POSITION, pl.col(_CASE).rank("dense") - 1)
    positions = numbered.partition_by(MODEL, as_dict=True)
    model_columns = []
    for model in log.models():
        model_positions = cases[_POSITION].clear(cases.height)
        if (model,) in positions:
            model_positions.scatter(positions[model,][_CASE], positions[model,][_POSITION])
        model_columns += [
            rows[slot].gather(model_positions).alias(model_column(slot, model))
            for slot in log.model_slots
        ]
    return cases.drop(_POSITION, _CASE).hstack(model_columns)


def _add_skipped_rows(log: LogRequest) -> LogRequest:
    """Return the log with an added row, of null predictions, for each case that a model skipped.

    The added row takes its keys from the case's first model. A key that differs between models in
    most cases describes the model, as its version does. There is then no segment in which to count
    a skipped case, so no rows are added.
    """
    shared_cases = 0
    differing_cases: Counter[str] = Counter()

    def parts() -> Iterator[pl.DataFrame]:
        """Yield each partition with its added rows, and count the shared and differing cases."""
        nonlocal shared_cases
        for rows in _parts_to_fill(log):
            shared_cases += rows.filter(pl.col(_POSITION) != pl.col(_CASE))[_CASE].n_unique()
            differing_cases.update(
                {k: _disagreeing_rows(rows, k)[_CASE].n_unique() for k in log.keys}
            )
            skipped = _rows_for_skipped_cases(rows, log.models(), log.model_slots)
            yield pl.concat([rows, skipped], how="diagonal").drop(_POSITION, _CASE)

    rows, scratch = concat_via_disk(parts())
    if any(2 * count > shared_cases for count in differing_cases.values()):
        rows = rows.filter(pl.col(_SKIPPED).is_null())
    origin = replace(_stored_origin(log, scratch), copies=log.origin.copies * len(log.models()))
    return replace(log, rows=rows.drop(_SKIPPED), origin=origin)


def _rows_for_skipped_cases(
    rows: pl.DataFrame, models: Sequence[str], model_slots: Sequence[str]
) -> pl.DataFrame:
    """Return one new row, marked `_SKIPPED`, for each model and each case that it has no row for.

    The row copies the shared columns of the case's first model, and lacks the `model_slots`.
    """
    cases = rows.lazy().sort(MODEL).unique(_CASE, keep="first").drop(MODEL, *model_slots)
    all_models = pl.LazyFrame({MODEL: models, _SKIPPED: True}).cast({MODEL: rows[MODEL].dtype})
    return collect(cases.join(all_models, how="cross").join(rows.lazy(), [_CASE, MODEL], "anti"))
