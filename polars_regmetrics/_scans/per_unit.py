"""Implements `per=`: each unit, such as a series, is scored, and then counts as one row."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from .._core.engines import collect
from .._core.inputs import as_list
from .._core.warning import count_noun
from .._partials.score import ACTUAL, event_count_score, mean_score_of_slot
from .._requests.request import LogRequest, Origin, Request, WideRequest
from .._results.caveats import TableWithCaveat
from .._results.layout import MODEL
from .scan import values

UNITS = "units"
_SCORED = ":scored"  # 1.0 for a unit that counts in the averages, else null


def per_unit(request: Request, keys: Sequence[str], *, paired: bool = False) -> Request:
    """Return a request with a row for each unit of `per=` and model, holding the unit's scores.

    The new request's scores are the means of those over the units. If `paired`, a unit counts only
    if it has every score. Without `per=`, the request is returned unchanged.
    """
    if not (unit_keys := request.roles.per):
        return request
    weights = request.roles.per_weights
    constants = [*as_list(weights), *request.roles.cluster]
    # Tests count non-zero actuals, so a unit's own count of them serves as its actual.
    event_counts = (event_count_score(request.weights, ()).named(ACTUAL),) if paired else ()
    table = values(
        replace(request, scores=request.scores + event_counts), [*keys, *unit_keys, *constants]
    )
    if constants and table.select(*keys, *unit_keys, MODEL).is_duplicated().any():
        names = " and ".join(repr(request.sources[name].name) for name in constants)
        raise ValueError(f"{names} must be the same in all the rows of a unit of `per`")
    combine = pl.all_horizontal if paired else pl.any_horizontal
    slots = {name: unit_score_column(name) for name in request.metric_names}
    scored = pl.when(combine(pl.col(slot).is_not_null() for slot in slots.values())).then(1.0)
    rows = table.rename(slots).with_columns(scored.alias(_SCORED))
    means = (
        mean_score_of_slot(
            slots[s.name],
            s.name,
            weights,
            direction=s.metric.direction,
            range=s.metric.range,
            is_squared=s.metric.is_squared,
        )
        for s in request.scores
    )
    scores = tuple(replace(mean, needs=(_SCORED,)) for mean in means)
    if request.has_one_model:
        rows = rows.drop(MODEL)
    return request.recast(
        WideRequest if request.has_one_model else LogRequest,
        rows=rows.lazy(),
        scores=scores,
        counts={"n": (_SCORED,)},
        weights=weights,
        model_slots=(),
        origin=Origin(is_repeatable=True),
    )


def unit_averages(
    request: Request, keys: Sequence[str], *, paired: bool = False
) -> TableWithCaveat:
    """Return a table of counts and scores for each group and model, and a warning or "".

    With `per=`, each score is the mean of the units' scores, and the warning counts the units that
    were left out. Otherwise the scores are computed on the rows.
    """
    units = per_unit(request, keys, paired=paired)
    table = with_row_counts(values(units, keys), request, units, keys)
    return TableWithCaveat(table, dropped_units_caveat(request, units, keys, paired=paired))


def unit_score_column(name: str) -> str:
    """Return the name of the private column that holds each unit's score for the metric `name`."""
    return f":unit {name}"


def with_row_counts(
    table: pl.DataFrame, request: Request, units: Request, keys: Sequence[str]
) -> pl.DataFrame:
    """Return a table of averages over units, with counts of the original rows added.

    The table's "n", which counts units, is renamed "units". Then "n", "n_missing" and the request's
    other counts are added, summed over the units. Without `per=`, the table is unchanged.
    """
    if not request.roles.per:
        return table
    counts = [*request.counts, "n_missing"]
    scored = units.population.is_counted
    # Other counts are compared with `n`, so all must cover the same units. A unit without scored
    # rows is included, since it adds only missing rows.
    is_included = scored.fill_null(False) | (pl.col("n") == 0)
    sums = units.aggregate(
        keys, ((pl.col(name) * is_included.cast(pl.Int64)).sum() for name in counts)
    )
    table = table.drop("n_missing").rename({"n": UNITS})
    joined = table.join(
        collect(sums), [*keys, MODEL], "left", nulls_equal=True, maintain_order="left"
    )
    return joined.with_columns(pl.col(counts).fill_null(0))


def count_columns(request: Request, *counts: str) -> list[str]:
    """Return the names of a result's count columns: `counts`, after "units" if `per=` is used."""
    return [UNITS, *counts] if request.roles.per else list(counts)


def dropped_units_caveat(
    request: Request, units: Request, keys: Sequence[str], *, paired: bool = False
) -> str:
    """Return a warning that counts the units left out of an average for a null score or weight.

    These units have scored rows, so `n_missing` does not show them. Return "" if there are none, or
    without `per=`.
    """
    if not request.roles.per:
        return ""
    unit_keys = [*keys, *request.roles.per]
    weights = request.roles.per_weights
    null_flags = {name: pl.col(unit_score_column(name)).is_null() for name in request.metric_names}
    if paired:
        null_flags = {"score": pl.any_horizontal(null_flags.values())}
    if weights is not None:
        null_flags = {
            name: null & pl.col(weights).ne_missing(0) for name, null in null_flags.items()
        }
        null_flags["weight"] = pl.col(weights).is_null()
    table = collect(units.rows)
    dropped = table.filter(pl.any_horizontal(null_flags.values()), pl.col("n") > 0)
    if dropped.is_empty():
        return ""
    flags = dropped.group_by(unit_keys).agg(
        null.any().alias(f":{name}") for name, null in null_flags.items()
    )
    counts = {name: int(flags[f":{name}"].sum()) for name in null_flags}
    nulls = " and ".join(
        f"{count_noun(n, 'unit')} with a null {name}" for name, n in counts.items() if n
    )
    return (
        f"Left out of the average: {nulls}, of {table.n_unique(unit_keys):,}. `audit` with the "
        "same arguments gives the cause, such as a flat series with a scale of 0."
    )
