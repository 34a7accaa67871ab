"""Why a metric moved between two periods: the mix of segments, or the errors within them."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from .._core.call_hints import suggest_keywords
from .._core.engines import collect
from .._core.inputs import Column
from .._core.metric import Metric, resolve
from .._core.warning import warn
from .._inference.attribution import attribution
from .._inference.comparison import change_test
from .._inference.confidence import Confidence
from .._inference.estimator import Estimator
from .._monitoring.scales import ARCSINE
from .._monitoring.usual_data import LATE_LABEL_RATIO
from .._partials.counted_causes import explain_by_counts
from .._partials.partials import ROWS, Partials
from .._partials.plan import LABELLED, Detail
from .._partials.score import require_merging
from .._requests.frames import AnyFrame
from .._requests.request import Request
from .._requests.resolution import Columns, request_for
from .._results.bad_scores import warn_of_nan
from .._results.caveats import UNTESTED_REASON, untested_caveat, warn_if_any
from .._results.layout import LEVEL, MODEL, Layout
from .._scans import scan
from .._scans.causes import explain_by_rows
from .._scans.rescans import assert_same_rows
from .._scans.sample import scan_sample
from .contents import DEFAULT_METRIC, Contents
from .merging import complete_empty_parts, merge_contents
from .model_replacement import find_model_replacement
from .summary import Summary, contents_of, scan_contents

_VALUES = ("n_before", "n_after", "value_before", "value_after", "difference")
_PARTS = ("mix", "within")
_LABEL_Z = 3  # standard errors between two shares of labels


@suggest_keywords
def explain_change(
    before: AnyFrame | Summary,
    after: AnyFrame | Summary,
    actual: Column | None = None,
    predicted: Column | None = None,
    *,
    by: Columns | None = None,
    metric: str | Metric[...] = DEFAULT_METRIC,
    weights: Column | None = None,
    cluster: Columns | None = None,
    confidence: float = 0.95,
) -> pl.DataFrame:
    """Split the change in a metric into the effects of segment mix and of errors within segments.

    For a metric that is a mean, this is the decomposition of Kitagawa (1955). For others, such as
    RMSE, R² or WAPE, the metric's gradient is integrated along the straight path from one period to
    the other.

    Parameters
    ----------
    before, after
        Two frames, such as two weeks of data or the arms of an A/B test. They may also be two
        summaries. Then pass no column arguments, and the result has no confidence intervals.
    by
        The keys of the segments. For summaries, pass some of their keys or expressions of those;
        the default is all of their keys.
    predicted
        As for `evaluate`. If the periods have different models, as before and after a release, the
        versions of each period are pooled, and `model` reads "old -> new". Models that scored the
        same rows are not pooled.
    metric
        One metric that merges (see `catalog`). It must not depend on a minimum or a maximum, as
        `max_error` does. For summaries that hold just one metric, that is the default.
    actual, weights, cluster, confidence
        As for `evaluate`.

    Returns
    -------
    A row for each segment and model, with subtotals and an overall row.

    - The keys, `model` and `level`, as in `evaluate` with `totals=True`.
    - `n_before`, `n_after`, `value_before`, `value_after`: the number of rows and the metric in
      each period.
    - `difference`: `value_after - value_before`, with its confidence interval in `lower` and
      `upper`.
    - `mix`: how much the overall metric changed because the segment's share of the rows changed.
    - `within`: how much the overall metric changed because the segment's errors changed.

    Summed over the segments, `mix` and `within` together equal the overall `difference`. For a
    segment that occurs in only one period, the entire contribution counts as `mix`.

    Examples
    --------
    >>> may = pl.DataFrame({"shop": ["a", "b"], "y": 0, "pred": [1, 5]})
    >>> june = pl.DataFrame({"shop": ["a", "b", "b", "b"], "y": 0, "pred": [1, 5, 5, 5]})
    >>> may, june = (month.reg.summarize("y", "pred", by="shop") for month in (may, june))
    >>> change = rm.explain_change(may, june, metric="mae")
    >>> change.select("shop", pl.col("difference", "mix", "within").round(6)).rows()
    [('a', 0.0, 0.625, 0.0), ('b', 0.0, 0.375, 0.0), (None, 1.0, 1.0, 0.0)]
    """
    options = Confidence(confidence)
    periods = (before, after)
    if isinstance(before, Summary) or isinstance(after, Summary):
        if not all(isinstance(p, Summary) for p in periods) or any(
            c is not None for c in (actual, predicted, weights, cluster)
        ):
            raise TypeError(
                "pass two frames with their columns, or two summaries with no column arguments"
            )
        if metric is DEFAULT_METRIC:  # so that both periods use the same one
            metric = contents_of(before).definition(metric).name  # type: ignore[arg-type]
        contents = (contents_of(period).select_metric(metric) for period in periods)  # type: ignore[arg-type]
        summaries = [*map(_require_one_target, contents)]
        explain = explain_by_counts(summaries[0].input_names, *(s.partials for s in summaries))
        warn_if_any(_unequal_labels_caveat(*summaries))
        if replacement := find_model_replacement(summaries):
            summaries = [*map(replacement.relabel_summary, summaries, replacement)]
        aligned = _align_periods(summaries, by)
        if by is None and aligned[0].layout.keys and not _share_a_segment(*aligned):
            warn(
                "No segment is in both summaries, so the whole change is `mix`. If a key such as "
                "the day tells the periods apart, name the other keys in `by`."
            )
        table = _change_table(*aligned)
        columns = [*_VALUES, *_PARTS]
        layout = aligned[0].layout
    else:
        if actual is None or predicted is None:
            raise TypeError("with frames, `explain_change` needs `actual` and `predicted`")
        requests = [
            request_for(
                frame,
                actual,
                predicted,
                metrics=[resolve(metric)],
                by=by,
                weights=weights,
                cluster=cluster,
                skipped="ignore",
            )
            for frame in (before, after)
        ]
        explain = explain_by_rows(*requests)
        with assert_same_rows(requests[0]), assert_same_rows(requests[1]):
            table, layout = _change_table_with_bounds(requests[0], requests[1], options)
        columns = [*_VALUES, "lower", "upper", *_PARTS]
    return warn_of_nan(layout.present(table, columns, totals=True), ["difference"], explain)


def _change_table_with_bounds(
    before: Request, after: Request, confidence: Confidence
) -> tuple[pl.DataFrame, Layout]:
    """Scan both periods, and return the table of changes with confidence bounds, and its layout.

    The table is that of `_change_table`, plus the test of each `difference`, including `lower` and
    `upper`. Warn of differences that could not be tested.
    """

    require_merging(before.scores, "explain_change")
    summaries = [scan_contents(r, r.plan(Detail.STORED), {})[0] for r in (before, after)]
    warn_if_any(_unequal_labels_caveat(*summaries))
    if replacement := find_model_replacement(summaries, (before, after)):
        summaries = [*map(replacement.relabel_summary, summaries, replacement)]
        before, after = map(replacement.relabel_request, (before, after), replacement)
    aligned = _align_periods(summaries, None)
    table = _change_table(*aligned)
    layout = aligned[0].layout
    types = {name: table.schema[name] for name in (*layout.keys, MODEL)}
    samples = [scan_sample(request, request.keys) for request in (before, after)]
    bounds = [
        change_test(
            Estimator(samples[0].regroup(keys), confidence),
            Estimator(samples[1].regroup(keys), confidence),
            {k: types[k] for k in (*keys, MODEL)},
        )
        for keys in layout.levels(totals=True)
    ]
    table = table.join(
        layout.stack_levels(bounds, totals=True), [*types, LEVEL], "left", nulls_equal=True
    )
    warn_if_any(
        untested_caveat(
            table.filter(pl.col("difference").is_finite())[UNTESTED_REASON], "difference"
        )
    )
    return table, layout


def _unequal_labels_caveat(before: Contents, after: Contents) -> str:
    """Return a warning if one period has clearly fewer of its labels than the other, or ""."""
    counts = pl.concat(
        period.table.select(rows=ROWS.sum(), share=pl.sum(LABELLED) / ROWS.sum())
        for period in (before, after)
    )
    share = pl.col("share")
    # On the arcsine scale, a share of n rows has a variance of 1 / 4n.
    z = ARCSINE.forward(share).diff().abs().last() / (0.25 / pl.col("rows")).sum().sqrt()
    is_unequal = (share.min() < LATE_LABEL_RATIO * share.max()) & (z.fill_nan(0) > _LABEL_Z)
    if not counts.select(is_unequal).item():
        return ""
    return (
        "{:.0%} of the rows have an actual in `before`, and {:.0%} in `after`. The first labels to "
        "arrive are seldom typical, so the change may be false. Wait for the rest."
    ).format(*counts["share"])


def _require_one_target(contents: Contents) -> Contents:
    """Return the contents with the target as an ordinary key. Raise if it has several targets."""
    layout = contents.layout
    if layout.has_targets and contents.table.n_unique(layout.overall_keys) > 1:
        raise ValueError("targets are not pooled: pick one first, as in `.filter(target=...)`")
    return replace(contents, layout=replace(layout, has_targets=False))


def _share_a_segment(before: Contents, after: Contents) -> bool:
    """Test whether some segment is in both periods. Also return True if either period is empty."""
    shared = before.table.join(after.table, before.layout.keys, "semi", nulls_equal=True)
    return bool(shared.height) or before.table.is_empty() or after.table.is_empty()


def _align_periods(periods: Sequence[Contents], by: Columns | None) -> tuple[Contents, Contents]:
    """Return the two periods' contents with the same keys, key types and list of models.

    If `by` is given, both are first regrouped by it.
    """
    if by is not None:
        periods = [period.replace_keys(period.evaluate_on_keys("by", by)) for period in periods]
    first, second = complete_empty_parts(periods)
    empty_first, empty_second = (each.with_table(each.table.clear()) for each in (first, second))
    return (
        merge_contents([first, empty_second], align=True),
        merge_contents([empty_first, second], align=True),
    )


def _change_table(before: Contents, after: Contents) -> pl.DataFrame:
    """Return the metric's change, with a row for each model and each segment, subtotal and total.

    Beside the keys, model and level, the columns are `n_before`, `n_after`, `value_before`,
    `value_after`, their `difference`, and the row's contributions to the total change: `mix`, from
    its share of the rows, and `within`, from its errors.
    """

    layout = before.layout
    (name,) = before.plan.states
    old, new = before.by_segment(), after.by_segment()
    plan = old.plan
    order = [*layout.keys, MODEL, LEVEL]

    def period_values(period: Partials, label: str) -> pl.LazyFrame:
        """Return `n_<label>` and `value_<label>` of one period, by model, segment and total."""
        levels = layout.stack_levels(
            scan.merged_levels(plan, layout, period.table.lazy(), totals=True), totals=True
        )
        return levels.select(
            *order, pl.col("n").alias(f"n_{label}"), pl.col(name).alias(f"value_{label}")
        )

    table = period_values(old, "before").join(
        period_values(new, "after"), order, "full", nulls_equal=True, coalesce=True
    )
    parts = attribution(plan, layout.keys, old.table, new.table).lazy()
    sums = [
        parts.group_by(*keys, MODEL).agg(pl.col(_PARTS).sum())
        for keys in layout.levels(totals=True)
    ]
    table = table.with_columns(
        pl.col("n_before", "n_after").fill_null(0),
        difference=pl.col("value_after") - pl.col("value_before"),
    )
    table = table.join(layout.stack_levels(sums, totals=True), order, "left", nulls_equal=True)
    # If the total change is not finite there is nothing to split, so the parts are null or NaN.
    total_change = pl.col("difference").filter(pl.col(LEVEL) == 0).first().over(MODEL)
    return collect(table).with_columns(
        pl.when(total_change.is_finite()).then(pl.col(part)).otherwise(0 * total_change).alias(part)
        for part in _PARTS
    )
