"""Each segment against a reference segment, or against all other rows."""

from dataclasses import replace
from typing import Any

import polars as pl

from .._core.call_hints import suggest_keywords
from .._core.engines import collect
from .._core.inputs import Column
from .._core.lazy import np
from .._core.metric import Metric, resolve
from .._inference.comparison import holm_adjusted
from .._inference.confidence import Confidence
from .._inference.estimate import NO_VALUE, Estimate
from .._inference.estimator import Estimator
from .._inference.influence import ID
from .._inference.intervals import to_series
from .._inference.other_rows import estimate_of_score, estimate_on_other_rows, scores_on_other_rows
from .._inference.two_samples import contrast, error_if_alike
from .._requests.frames import AnyFrame
from .._requests.pairing import VALUE
from .._requests.quantile_rows import levels_caveat
from .._requests.request import Request
from .._requests.resolution import Columns, request_for
from .._results.bad_scores import warn_of_nan
from .._results.caveats import UNTESTED_REASON, untested_caveat, warn_if_any
from .._scans.causes import explain_by_rows
from .._scans.per_unit import count_columns, dropped_units_caveat, per_unit, with_row_counts
from .._scans.rescans import assert_same_rows
from .._scans.sample import scan_sample

REFERENCE = "reference_value"
_RATIOS = ("ratio", "ratio_lower", "ratio_upper")
_MEASURES = (VALUE, REFERENCE, "difference", "lower", "upper", *_RATIOS)


@suggest_keywords
def compare_segments(
    frame: AnyFrame,
    actual: Column,
    predicted: Column,
    *,
    by: Columns,
    reference: Any = None,
    weights: Column | None = None,
    metric: str | Metric[...] = "mae",
    confidence: float = 0.95,
    cluster: Columns | None = None,
    per: Columns | None = None,
    per_weights: Column | None = None,
    resamples: int = 1000,
    seed: int = 0,
) -> pl.DataFrame:
    """Test whether a model's score differs between segments, and by how much.

    Use it for the parity of errors between groups, or for a canary that serves separate traffic.
    To compare two models on the same rows, use `compare`.

    Parameters
    ----------
    by
        The keys of the segments, as for `evaluate`.
    reference
        The segment to compare the others with: its key's value, or a tuple with a value for each
        key. For a null key, pass `(None,)`. By default, each segment is compared with all other
        rows.
    metric
        One metric: a name, or a metric with options.
    frame, actual, predicted, weights, confidence, cluster, per, per_weights, resamples, seed
        As for `evaluate`.

    Returns
    -------
    A row for each segment and model, but for the `reference`. If a segment cannot be tested, its
    bounds and p-values are null and a warning says why.

    - The keys, `model` and any `units`, as in `evaluate`.
    - `n`: the number of rows that were scored in the segment.
    - `value`, `reference_value`: the score in the segment, and in what it is compared with.
    - `difference`: `value - reference_value`, with its confidence interval in `lower` and `upper`.
    - `ratio`: `value / reference_value`, with its interval in `ratio_lower` and `ratio_upper`. It
      is null if either score is negative, or the second is 0.
    - `p_value`: the two-sided p-value for a difference of 0.
    - `p_adjusted`: that p-value after Holm's correction over all rows of the result.

    Examples
    --------
    >>> df = pl.DataFrame({"y": 0, "pred": [1, 3] * 50 + [4, 8] * 50})
    >>> df = df.with_columns(group=pl.Series(["a"] * 100 + ["b"] * 100))
    >>> table = df.reg.compare_segments("y", "pred", by="group", reference="a")
    >>> table.select("group", pl.col("^ratio.*$").round(1)).row(0)
    ('b', 3.0, 2.7, 3.4)
    """
    options = Confidence(confidence, resamples, seed)
    request = request_for(
        frame,
        actual,
        predicted,
        by=by,
        weights=weights,
        metrics=[resolve(metric)],
        cluster=cluster,
        per=per,
        per_weights=per_weights,
        skipped="ignore",
    ).with_models()
    if not request.keys:
        raise ValueError("`by` must name the keys of the segments to compare")
    columns = [*count_columns(request, "n"), *_MEASURES, "p_value", "p_adjusted"]
    request.layout.check_names(columns)
    with assert_same_rows(request):
        segment = None if reference is None else _find_segment(request, reference)
        table = segment_comparisons(request, options, segment)
        units = per_unit(request, request.keys)
    warn_if_any(levels_caveat(request), dropped_units_caveat(request, units, request.keys))
    warn_of_nan(table, ["difference"], explain_by_rows(request))
    reasons = table.filter(pl.col("difference").is_not_nan().fill_null(True))[UNTESTED_REASON]
    warn_if_any(untested_caveat(reasons, "segment"))
    return request.layout.present(table, columns)


def segment_comparisons(
    request: Request, confidence: Confidence, reference: pl.DataFrame | None = None
) -> pl.DataFrame:
    """Return the working table of `compare_segments`, with any `UNTESTED_REASON`.

    The request has one score. `reference` is one row of its keys.
    """
    schema = dict.fromkeys(count_columns(request, "n"), pl.Int64()) | {
        **dict.fromkeys([*_MEASURES, "p_value"], pl.Float64()),
        UNTESTED_REASON: pl.String(),
    }
    tables = (_compare_for_model(m, confidence, reference) for m in request.each_model())
    table = request.concat_model_tables((t for t in tables if t.height), pl.Schema(schema))
    return table.with_columns(holm_adjusted(table["p_value"]))


def _find_segment(request: Request, reference: Any) -> pl.DataFrame:
    """Return the keys of the segment that the user named, as one row. Raise if there is none."""
    values = tuple(reference) if isinstance(reference, tuple | list) else (reference,)
    segments = collect(request.rows.select(request.keys).unique().sort(request.keys))
    known = segments.rows()
    if values not in known:
        examples = ", ".join(repr(row if len(row) > 1 else row[0]) for row in known[:10])
        raise ValueError(
            f"`reference` must be a segment of {' and '.join(map(repr, request.layout.key_names))}"
            f", such as {examples or 'one with rows'}: got {reference!r}"
        )
    return segments[known.index(values)]


def _compare_for_model(
    model: Request, confidence: Confidence, reference: pl.DataFrame | None
) -> pl.DataFrame:
    keys = model.keys
    units = per_unit(model, keys)
    segments = Estimator(scan_sample(units, keys), confidence)
    table = segments.table
    if table.is_empty():
        return table
    (score,) = model.scores
    if reference is None:
        position = None
        reference_values = scores_on_other_rows(segments)
    else:  # a model of a log may have no rows there
        found = table.with_row_index(ID).join(reference, keys, nulls_equal=True)[ID]
        position = pl.repeat(found.first(), table.height, dtype=found.dtype, eager=True)
        reference_values = table[score.name].gather(position)

    def sides(estimator: Estimator) -> tuple[Estimate, Estimate]:
        """Return each segment's estimate, and that of the rows which it is compared with."""
        own = estimate_of_score(estimator)
        if position is None:
            return own, estimate_on_other_rows(estimator, reference_values)
        other = own[position.fill_null(0).to_numpy()]
        return own, other.mark_untestable((position.is_null().to_numpy(), NO_VALUE))

    own, other = sides(segments)
    loss = units.scores[0].metric.row_loss
    power = loss.power if loss else 1
    null_error = error_if_alike(own, other, power)
    if units.roles.cluster:
        # Clusters that span the segments do not show that one of them has few rows.
        unclustered = replace(units, roles=replace(units.roles, cluster=()))
        rows = Estimator(scan_sample(unclustered, keys), confidence)
        null_error = np.fmax(null_error, error_if_alike(*sides(rows), power))
    test, ratio_lower, ratio_upper = contrast(own, other, null_error, confidence.tail)

    value, reference_value = pl.col(VALUE), pl.col(REFERENCE)
    has_ratio = (value.fill_nan(0) >= 0) & (reference_value.fill_nan(1) > 0)
    has_ratio_bounds = has_ratio
    if score.metric.range[0] < 0:  # then a ratio may lie anywhere, unless both signs are sure
        has_ratio_bounds &= (pl.col("ratio_lower") > 0) & pl.col("ratio_upper").is_finite()
    table = table.with_columns(
        pl.col(score.name).alias(VALUE),
        reference_values.alias(REFERENCE),
        *map(to_series, ("p_value", "lower", "upper", UNTESTED_REASON), test),
        to_series("ratio_lower", ratio_lower),
        to_series("ratio_upper", ratio_upper),
    ).with_columns(
        pl.when(has_ratio_bounds).then(pl.col("ratio_lower", "ratio_upper")),
        difference=value - reference_value,
        ratio=pl.when(has_ratio).then(value / reference_value),
    )
    table = with_row_counts(table, model, units, keys)
    return table if reference is None else table.join(reference, keys, "anti", nulls_equal=True)
