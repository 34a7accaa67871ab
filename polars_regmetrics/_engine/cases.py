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

_PLACE = ":place"  # of a row in its partition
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
    return replace(log, rows=rows, origin=Origin(True, scratch=scratch)).with_models()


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
        rows, scratch = concat_via_disk(_pivoted(log, part) for part in _checked_partitions(log))
    except _DisagreementError as error:
        disagreement = str(error)
    else:
        origin = Origin(True, log.origin.rows_in_memory, scratch)
        return log.recast(WideRequest, rows=rows, sources=wide_sources(log, models), origin=origin)
    return replace(_filled(log), disagreement=disagreement)


def _checked_partitions(log: LogRequest) -> Iterator[pl.DataFrame]:
    """The rows in parts that hold whole cases, with `_PLACE` and `_CASE`."""
    for part in [log.rows] if log.origin.rows_in_memory else partitions(log.rows, log.roles.row):
        rows = collect(part).with_row_index(_PLACE)
        rows = rows.with_columns(pl.first(_PLACE).over(log.roles.row).alias(_CASE))
        if rows.n_unique([_CASE, MODEL]) < rows.height:
            twice = rows.filter(pl.struct(_CASE, MODEL).is_duplicated())
            raise ValueError(
                f"the model {twice[MODEL][0]!r} has {log.describe_case(twice)} more than "
                "once: drop "
                "the repeats, or add to `row` the columns that tell them apart. If they are a "
                "forecast's quantiles or samples, give `rm.long` that column as `quantile=` or "
                "`sample=`"
            )
        yield rows


def _differing(rows: pl.DataFrame, name: str) -> pl.DataFrame:
    """The rows in which a column is not as in the first row of their case."""
    return rows.filter(pl.col(name).ne_missing(pl.col(name).gather(_CASE)))


def _pivoted(log: LogRequest, rows: pl.DataFrame) -> pl.DataFrame:
    """A row for each case, with each model's columns."""
    for name in log.shared_columns():
        if name not in log.roles.row and (odd := _differing(rows, name)).height:
            raise _DisagreementError(
                f"{log.sources[name].name!r} differs between models in "
                f"{count_noun(odd[_CASE].n_unique(), 'case')}: for {log.describe_case(odd)} it is "
                f"{rows[name][odd[_CASE][0]]!r} and {odd[name][0]!r}"
            )
    cases = rows.filter(pl.col(_PLACE) == pl.col(_CASE)).drop(MODEL, *log.model_slots)
    numbered = rows.select(MODEL, _PLACE, pl.col(_CASE).rank("dense") - 1)
    places = numbered.partition_by(MODEL, as_dict=True)
    own = []
    for model in log.models():
        found = cases[_PLACE].clear(cases.height)
        if (model,) in places:
            found.scatter(places[model,][_CASE], places[model,][_PLACE])
        own += [
            rows[slot].gather(found).alias(model_column(slot, model)) for slot in log.model_slots
        ]
    return cases.drop(_PLACE, _CASE).hstack(own)


def _filled(log: LogRequest) -> LogRequest:
    """The log with a row for each skipped case, which has the keys that its first model gives.

    A key that differs in most cases describes the model, as its version does. That leaves no
    segment in which to count a skipped case, so none is added.
    """
    shared_cases = 0
    differing_cases: Counter[str] = Counter()

    def parts() -> Iterator[pl.DataFrame]:
        nonlocal shared_cases
        for rows in _checked_partitions(log):
            shared_cases += rows.filter(pl.col(_PLACE) != pl.col(_CASE))[_CASE].n_unique()
            differing_cases.update({k: _differing(rows, k)[_CASE].n_unique() for k in log.keys})
            skipped = _skipped(rows, log.models(), log.model_slots)
            yield pl.concat([rows, skipped], how="diagonal").drop(_PLACE, _CASE)

    rows, scratch = concat_via_disk(parts())
    if any(2 * count > shared_cases for count in differing_cases.values()):
        rows = rows.filter(pl.col(_SKIPPED).is_null())
    origin = Origin(True, log.origin.rows_in_memory, scratch)
    return replace(log, rows=rows.drop(_SKIPPED), origin=origin)


def _skipped(rows: pl.DataFrame, models: Sequence[str], own: Sequence[str]) -> pl.DataFrame:
    """A row, marked `_SKIPPED`, for each model and each case that it lacks."""
    cases = rows.lazy().sort(MODEL).unique(_CASE, keep="first").drop(MODEL, *own)
    everyone = pl.LazyFrame({MODEL: models, _SKIPPED: True}).cast({MODEL: rows[MODEL].dtype})
    return collect(cases.join(everyone, how="cross").join(rows.lazy(), [_CASE, MODEL], "anti"))
