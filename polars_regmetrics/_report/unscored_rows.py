"""Findings on the rows that were left out of the scores: how many, where and when."""

from collections.abc import Iterator, Mapping

import polars as pl

from .._core.engines import collect
from .._core.inputs import as_list
from .._core.population import count_of
from .._core.warning import count_noun
from .._partials.score import ACTUAL, PREDICTED
from .._plot.formatting import quote_names, segment_names
from .._requests.request import Request
from .page import Finding, inconclusive_finding
from .study import Study

_MAX_DESCRIBED = 3  # columns or models


def bad_value_findings(study: Study) -> Iterator[Finding]:
    """Yield a flagged finding for each column with NaN or infinite values."""
    request = study.service.request
    by_label = {request.sources[c].label: is_bad for c, is_bad in study.bad_values.items()}
    for names, rows in _describe_largest(study, request, by_label):
        text = f"There are bad values (NaN or infinite) of {names} in {rows}."
        yield Finding("data", f"{text} The scores leave those rows out.", flagged=True)


def missing_value_findings(study: Study) -> Iterator[Finding]:
    """Yield flagged findings on rows that lack a prediction, and one on those without an actual.

    Rows with a weight of 0 do not count, nor do those that another version was due to predict.
    """
    request = study.service.request
    counts = pl.lit(True) if request.weights is None else pl.col(request.weights).ne_missing(0)
    is_labelled = counts & pl.col(ACTUAL).is_not_null()
    slots = {slot for score in request.scores for slot in score.inputs} | {
        *as_list(request.weights)
    }
    is_scored = {
        model: pl.all_horizontal(request.lookup(model)(slot).is_not_null() for slot in slots)
        for model in study.models
    }
    has_other_inputs = slots != {ACTUAL, PREDICTED}
    what = "a prediction or another input" if has_other_inputs else "a prediction"
    request = request.with_rows(
        request.rows.with_columns(pl.any_horizontal(is_scored.values()).alias(":served"))
    )
    is_served = pl.col(":served")
    for _, rows in _describe_largest(study, request, {"": is_labelled & ~is_served}):
        who = quote_names(*study.models) if len(study.models) == 1 else "Every model"
        yield Finding("data", f"{who} lacks {what} for {rows}.", flagged=True)
    gaps = {
        model: is_labelled & is_served & is_due & ~is_scored[model]
        for model, is_due in study.service.due_rows().items()
    }
    for names, rows in _describe_largest(study, request, gaps):
        yield Finding("data", f"For {names}, {what} is missing in {rows}.", flagged=True)
    if request.unnamed_rows:
        text = f"No model is named for {count_noun(request.unnamed_rows, 'row')} of the log."
        yield Finding("data", f"{text} This page leaves those out.", flagged=True)
    if unlabelled := collect(request.rows.select(count_of(counts & ~is_labelled))).item():
        topic = f"{count_noun(unlabelled, 'row')} without an actual"
        yield inconclusive_finding("data", topic, "there is nothing to compare with")


def _describe_largest(
    study: Study, request: Request, faults: Mapping[str, pl.Expr]
) -> Iterator[tuple[str, str]]:
    """Yield the quoted name and the rows in words of each fault that has any, largest first.

    Beyond a few, the last stands for all the others.
    """
    if not faults:
        return
    totals = (count_of(is_faulty).alias(f"{i}") for i, is_faulty in enumerate(faults.values()))
    counts = dict(zip(faults, collect(request.rows.select(totals)).row(0), strict=True))
    names = sorted(filter(counts.get, faults), key=lambda name: -counts[name])
    groups = [[name] for name in names[: _MAX_DESCRIBED - 1]] + [names[_MAX_DESCRIBED - 1 :]]
    for group in filter(None, groups):
        is_faulty = pl.any_horizontal(faults[name] for name in group)
        yield quote_names(*group), _describe_rows(study, request, is_faulty)


def _describe_rows(study: Study, request: Request, is_chosen: pl.Expr) -> str:
    """Return text such as "40 rows, in “north”, from 1 May 2024 to 9 May 2024"."""
    rows = request.rows.filter(is_chosen)
    time = pl.col(request.roles.index) if request.roles.index else pl.lit(None)
    totals = collect(rows.select(pl.len(), first=time.min(), last=time.max()))
    parts = [count_noun(totals["len"].item(), "row")]
    if keys := request.keys:
        segments = collect(rows.group_by(keys).len().sort(-pl.col("len").cast(pl.Int64), *keys))
        parts.append(f"in {quote_names(*segment_names(segments, keys))}")
    if totals["first"].count():
        first, last = study.moments(totals["first"], totals["last"])
        parts.append(f"on {first}" if first == last else f"from {first} to {last}")
    return ", ".join(parts)
