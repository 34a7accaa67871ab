"""The cases of a log, which `row=` names: each is checked, and its models are set side by side."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import polars as pl

from .._core.warning import count_noun
from .layout import MODEL
from .partitions import concat_via_disk, partitions
from .request import LogRequest, Origin, Request, WideRequest, model_column, wide_sources
from .results import collect

_POSITION = ":place"  # of a row in its partition
_CASE = ":case"  # the place of the first row of the same case
_SKIPPED = ":skipped"


class _DisagreementError(Exception):
    """The models' rows of a case differ in a column that belongs to the case."""


def materialize_log(log: LogRequest) -> LogRequest:
    """The log in memory or in temporary files, where it can be read again, and with its models."""
    if log.origin.rows_in_memory:
        return log.in_memory().with_models()
    if log.origin.scratch:
        return log.with_models()
    rows, scratch = concat_via_disk(log.batches())
    origin = Origin(is_repeatable=True, scratch=scratch)
    return replace(log, rows=rows, origin=origin).with_models()


def require_distinct_cases(log: LogRequest) -> None:
    """Raise if a model has a case more than once."""
    for _ in _checked_partitions(log):
        pass


def with_skipped_cases(log: LogRequest) -> Request:
    """The checked log, with a null prediction for each case that a model skipped.

    It is made wide, unless the models disagree on a case's actual, weight or keys.
    """
    if not (models := log.models()):
        return log
    try:
        rows, scratch = concat_via_disk(
            _pivot_models(log, part) for part in _checked_partitions(log)
        )
    except _DisagreementError as error:
        disagreement = str(error)
    else:
        origin = Origin(
            is_repeatable=True, rows_in_memory=log.origin.rows_in_memory, scratch=scratch
        )
        return log.recast(WideRequest, rows=rows, sources=wide_sources(log, models), origin=origin)
    return replace(_add_skipped_rows(log), disagreement=disagreement)


def _checked_partitions(log: LogRequest) -> Iterator[pl.DataFrame]:
    """The rows in parts that hold whole cases, with `_POSITION` and `_CASE`."""
    for part in [log.rows] if log.origin.rows_in_memory else partitions(log.rows, log.roles.row):
        rows = collect(part).with_row_index(_POSITION)
        rows = rows.with_columns(pl.first(_POSITION).over(log.roles.row).alias(_CASE))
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
    """The rows in which a column is not as in the first row of their case."""
    return rows.filter(pl.col(name).ne_missing(pl.col(name).gather(_CASE)))


def _pivot_models(log: LogRequest, rows: pl.DataFrame) -> pl.DataFrame:
    """A row for each case, with each model's columns."""
    for name in log.shared_columns():
        if name not in log.roles.row and (differing := _disagreeing_rows(rows, name)).height:
            raise _DisagreementError(
                f"{log.sources[name].name!r} differs between models in "
                f"{count_noun(differing[_CASE].n_unique(), 'case')}: "
                f"for {log.describe_case(differing)} it is "
                f"{rows[name][differing[_CASE][0]]!r} and {differing[name][0]!r}"
            )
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
    """The log with a row for each skipped case, which has the keys that its first model gives.

    A key that differs in most cases describes the model, as its version does. That leaves no
    segment in which to count a skipped case, so none is added.
    """
    shared_cases = 0
    differing_cases: Counter[str] = Counter()

    def parts() -> Iterator[pl.DataFrame]:
        nonlocal shared_cases
        for rows in _checked_partitions(log):
            shared_cases += rows.filter(pl.col(_POSITION) != pl.col(_CASE))[_CASE].n_unique()
            differing_cases.update(
                {k: _disagreeing_rows(rows, k)[_CASE].n_unique() for k in log.keys}
            )
            skipped = _rows_for_skipped_cases(rows, log.models(), log.model_slots)
            yield pl.concat([rows, skipped], how="diagonal").drop(_POSITION, _CASE)

    rows, scratch = concat_via_disk(parts())
    if any(2 * count > shared_cases for count in differing_cases.values()):
        rows = rows.filter(pl.col(_SKIPPED).is_null())
    origin = Origin(is_repeatable=True, rows_in_memory=log.origin.rows_in_memory, scratch=scratch)
    return replace(log, rows=rows.drop(_SKIPPED), origin=origin)


def _rows_for_skipped_cases(
    rows: pl.DataFrame, models: Sequence[str], model_slots: Sequence[str]
) -> pl.DataFrame:
    """A row, marked `_SKIPPED`, for each model and each case that it lacks."""
    cases = rows.lazy().sort(MODEL).unique(_CASE, keep="first").drop(MODEL, *model_slots)
    all_models = pl.LazyFrame({MODEL: models, _SKIPPED: True}).cast({MODEL: rows[MODEL].dtype})
    return collect(cases.join(all_models, how="cross").join(rows.lazy(), [_CASE, MODEL], "anti"))
