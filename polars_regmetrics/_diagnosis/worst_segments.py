"""The search for segments on which a model does worst."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce
from itertools import islice, pairwise
from typing import Any

import polars as pl

from .._core.call_hints import suggest_keywords
from .._core.definition import Definition, RowLoss
from .._core.direction import Direction
from .._core.engines import collect
from .._core.inputs import Column
from .._core.lazy import np
from .._core.metric import Metric, resolve
from .._core.options import whole_number_rule
from .._core.rows import NAN
from .._inference.comparison import unpaired_worse_test
from .._inference.confidence import Confidence
from .._inference.estimate import TOO_FEW_UNITS, UNEVEN_WEIGHTS
from .._inference.estimator import Estimator
from .._inference.intervals import to_series
from .._inference.significance import t_test
from .._partials.score import ACTUAL, require_row_loss
from .._queries.progress import progress
from .._requests.frames import AnyFrame
from .._requests.pairing import BASELINE, VALUE, lost_rows_caveat, pair_with_baseline
from .._requests.quantile_rows import levels_caveat
from .._requests.request import Request
from .._requests.resolution import Columns, request_for
from .._results.caveats import UNTESTED_REASON, untested_caveat, warn_if_any
from .._results.layout import MODEL
from .._scans import scan
from .._scans.rescans import assert_same_rows
from .._scans.sample import scan_sample
from .bins import learn_bins
from .conditions import conditions_to_json, feature_kind
from .segment_ranking import direction_of_harm
from .segment_search import Finding, Search
from .subsample import subsample
from .whole_labels import WithWholeLabels

MIN_ROWS = 30
MAX_CANDIDATES = 25_000_000
# The search ranks as if rows were independent, so with clusters more of its best are tested.
_TESTED_WITH_CLUSTERS = 20
_BASELINE_COLUMNS = {BASELINE: pl.Float64, f"rest_{BASELINE}": pl.Float64}


@suggest_keywords
def worst_segments(
    frame: AnyFrame,
    actual: Column,
    predicted: Column,
    *,
    features: Columns,
    by: Columns | None = None,
    weights: Column | None = None,
    metric: str | Metric[...] = "mae",
    depth: int = 2,
    top: int = 10,
    baseline: Column | None = None,
    cluster: Columns | None = None,
) -> pl.DataFrame:
    """Search the features for segments where a model does worse than on the rest of the data.

    A segment here is a condition on one or more features, such as a range of ages in one region.
    Segments are ranked by the strength of the statistical evidence, and near-duplicates of a
    segment that is already listed are dropped. There is a separate search for each model and each
    group of `by`, and the significant segments of all searches come first.

    Parameters
    ----------
    features
        The columns to search. Numbers and times are binned, rare categories are pooled, and missing
        values form a category of their own.
    metric
        A metric that averages a loss over rows, or "wape", "bias" or "relative_bias". By
        `coverage`, the worst segments are the least covered.
    depth
        The largest number of features that one segment may combine.
    top
        The largest number of segments that each search lists.
    baseline
        The predictions of another model. The search then looks for regressions: segments where the
        model is worse than the baseline, and by more than on the other rows.
    frame, actual, predicted, by, weights, cluster
        As for `evaluate`.

    Returns
    -------
    A row for each segment that was found. The list can include segments that are only noise, so
    trust only those with a `p_adjusted` below 0.05.

    - The keys and `model`, as in `evaluate`.
    - `segment`, `n`: the segment's condition in words, and its number of rows.
    - `value`, `rest_value`: the model's score in the segment, and on the other rows.
    - `baseline_value`, `rest_baseline_value`: the same for the baseline, if there is one.
    - `p_adjusted`: the p-value, corrected for all the segments that were tried. It is null if the
      segment cannot be tested.
    - `filter`: the condition as text to pass to `segment_filter`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": 0, "pred": [1, 2] * 50 + [8, 9] * 20, "x": [0] * 100 + [1] * 40})
    >>> found = df.reg.worst_segments("y", "pred", features="x")
    >>> found["segment", "n", "value", "rest_value"].rows()
    [('x = 1', 40, 8.5, 1.5)]
    """
    whole_number_rule(1).check("depth", depth)
    whole_number_rule(1).check("top", top)
    request = request_for(
        frame,
        actual,
        predicted,
        by=by,
        weights=weights,
        metrics=[resolve(metric)],
        baseline=baseline,
        features=features,
        cluster=cluster,
        skipped="ignore" if baseline is None else "fill",
    )
    columns = [name for name in _result_schema(request) if name != UNTESTED_REASON]
    request.layout.check_names(columns)
    lost_rows_warning = ""
    if baseline is not None:
        paired = pair_with_baseline(request, "worst_segments")
        warn_if_any(levels_caveat(request))
        request = paired
        lost_rows_warning = lost_rows_caveat(scan.values(replace(request, scores=()), []))
    with assert_same_rows(request):
        table = worst_segments_table(request, depth, top)
    warn_if_any(lost_rows_warning, untested_caveat(table[UNTESTED_REASON], "segment"))
    return WithWholeLabels(_significant_first(request.layout.present(table, columns)))


def worst_segments_table(request: Request, depth: int = 2, top: int = 10) -> pl.DataFrame:
    """Search for the worst segments, and return up to `top` rows for each model and group.

    The columns are the keys, `MODEL` and those of `_result_schema`: the `segment` in words, its
    score and that of the other rows, and `p_adjusted`, which allows for every candidate of every
    search. The request must have one score, or come from `pair_with_baseline`.
    """
    metric = request.scores[0].metric
    _row_loss_of(metric)
    if request.baseline is not None and not metric.direction.worse_sign:
        raise ValueError("with `baseline`, the metric must say which way is better, as 'mae' does")
    if metric.direction == Direction.ZERO and not metric.family and metric.state.value_at(0.0) != 0:
        raise ValueError(f"{metric.name} is best at 0, so it must be 0 where its mean loss is")
    if not (features := _feature_slots(request)):
        raise ValueError("`features` matches no column")
    spans = math.comb(_bin_count(depth) + 1, 2)
    _check_candidate_count(
        [3 if request.sources[f].dtype == pl.Boolean else spans for f in features], depth
    )

    keys = request.keys
    tables = []
    searches = 0
    for model in request.each_model():
        segments = (
            collect(model.rows.select(keys).unique()) if keys else pl.DataFrame({":all": [0]})
        )
        for segment in segments.iter_slices(1):
            rows = (
                model.rows.join(
                    segment.lazy(), keys, "semi", nulls_equal=True, maintain_order="left"
                )
                if keys
                else model.rows
            )
            searches += 1
            part = model.with_rows(rows).with_keys()
            n_to_test = max(top, _TESTED_WITH_CLUSTERS) if part.roles.cluster else top
            if findings := list(islice(_search_candidates(part, depth), n_to_test)):
                tables.append(
                    segment.join(
                        _test_findings(part, findings).head(top),
                        how="cross",
                        maintain_order="right",
                    )
                )
    table = request.concat_model_tables(tables, _result_schema(request))
    return table.with_columns((pl.col("p_adjusted") * searches).clip(upper_bound=1.0))


def _significant_first(table: pl.DataFrame) -> pl.DataFrame:
    is_significant = (pl.col("p_adjusted") < Confidence().alpha).fill_null(False)
    return table.sort(~is_significant, maintain_order=True)


def _result_schema(request: Request) -> pl.Schema:
    """Return the schema of the table of worst segments, without the keys and the model.

    It includes the private `reason`, and the baseline's two values if there is a baseline.
    """
    values = {VALUE: pl.Float64, "rest_value": pl.Float64} | (
        {} if request.baseline is None else _BASELINE_COLUMNS
    )
    return pl.Schema(
        {
            "segment": pl.String,
            "n": pl.Int64,
            **values,
            "p_adjusted": pl.Float64,
            "filter": pl.String,
            UNTESTED_REASON: pl.String,
        }
    )


def _feature_slots(request: Request) -> list[str]:
    """Return the private column names of the features, with one for each distinct feature name."""
    return list({request.sources[f].name: f for f in request.roles.features}.values())


def _row_loss_of(metric: Definition) -> RowLoss:
    """Return the `RowLoss` of a metric that can be searched by, and raise for any other."""
    loss = metric.row_loss
    return loss if loss and loss.is_ratio else require_row_loss(metric, "worst_segments")


def _worse_loss_sign(metric: Definition) -> int:
    """Return 1 if a larger row loss makes the metric worse, -1 if better, and 0 if it depends."""
    return direction_of_harm(metric).worse_sign * _row_loss_of(metric).slope


def _loss_and_weight(request: Request) -> dict[str, pl.Expr]:
    """Return each row's `loss` and any `weight`, whose sums have the mean loss as their ratio.

    The loss is less any baseline's, and signed so that larger is worse, but a bias keeps its sign.
    It is null in a row that is not scored, and NaN in one with bad data.
    """
    metric = request.scores[0].metric
    states = request.plan().states.values()
    losses = []
    for state in states:
        mean = state.reductions[state.loss]
        loss = mean.terms[0]
        for guard in state.columns("any"):
            loss = pl.when(state.reductions[guard].terms[0]).then(NAN).otherwise(loss)
        losses.append(mean.population.term(loss))
    loss = (_worse_loss_sign(metric) or 1) * reduce(operator.sub, losses)
    weight = request.population.weight()
    if _row_loss_of(metric).is_ratio:
        state, *_ = states
        _, divisor = state.columns("mean")
        return {"loss": weight * loss, "weight": weight * state.reductions[divisor].terms[0]}
    return {"loss": weight * loss, "weight": weight} if request.weights else {"loss": loss}


def _search_candidates(request: Request, depth: int) -> Iterator[Finding]:
    """Bin the features, scan one model's rows, and yield its worst segments as `Finding` values.

    The strongest evidence comes first, and a segment combines up to `depth` features. Raises if a
    loss or a weight is bad, or if there are too many candidates.
    """
    features = {name: request.sources[name] for name in _feature_slots(request)}
    kinds = [feature_kind(request, slot) for slot in features]
    sums = _loss_and_weight(request)
    rows = request.stacked().select(*features, ACTUAL, **sums).drop_nulls("loss")
    sample, total = subsample(rows, [ACTUAL, "loss"])
    if not total:
        return
    bins = [
        learn_bins(
            source.name, kind, sample[name], total, count=_bin_count(depth), min_rows=MIN_ROWS
        )
        for (name, source), kind in zip(features.items(), kinds, strict=True)
    ]
    _check_candidate_count([len(list(feature.spans())) for feature in bins], depth)
    batch_columns = [
        *(b.code(pl.col(name)).alias(name) for b, name in zip(bins, features, strict=True)),
        *sums,
    ]
    search = Search(bins, depth)
    is_good = pl.all_horizontal(pl.col(name).pow(2).is_finite() for name in sums)
    with progress(total, "rows") as bar:
        for batch in (
            [sample.select(batch_columns)]
            if sample.height == total
            else rows.select(batch_columns).collect_batches(chunk_size=100_000)
        ):
            if not batch.select(is_good.all()).item():
                raise ValueError(
                    "some rows have a loss that is not a number or is beyond 1e154, or a bad "
                    "weight: `audit` and `worst_rows` show them. Filter them out, and search again."
                )
            search.add(batch)
            bar.update(batch.height)

    def is_worse(mean: Any, rest: Any) -> Any:
        """Return whether each candidate's mean loss is worse than that of the other rows."""
        match direction_of_harm(request.scores[0].metric):
            case Direction.ZERO:
                return abs(mean) > abs(rest)
            case Direction.NEITHER:
                return mean != rest
        return (mean > rest) & (mean > 0 if request.baseline is not None else True)

    yield from search.findings(sample.select(batch_columns), is_worse, MIN_ROWS)


def _test_findings(request: Request, findings: Sequence[Finding]) -> pl.DataFrame:
    """Test each segment found against the remaining rows, and return a table with a row for each.

    It has `MODEL` and the columns of `_result_schema`. `p_adjusted` is the larger of the search's
    p-value and one from the influence of rows or clusters, times the number of candidates, so it
    may exceed 1. Significant segments come first, otherwise in the order given.
    """
    feature_columns = {request.sources[name].name: pl.col(name) for name in _feature_slots(request)}
    is_inside = {
        f"{i:09}": pl.all_horizontal(c.holds(feature_columns[c.column]) for c in finding.conditions)
        for i, finding in enumerate(findings)
    }
    kept = [name for name in request.rows.collect_schema() if name not in request.roles.features]
    rows = request.rows.select(*kept, **is_inside).unpivot(
        index=kept, variable_name=":candidate", value_name=":inside"
    )
    split = (
        request.with_rows(rows).with_key("", pl.col(":candidate")).with_key("", pl.col(":inside"))
    )
    estimator = Estimator(scan_sample(split, split.keys), Confidence())
    metric = request.scores[0].metric
    sign = _worse_loss_sign(metric)
    tail = estimator.confidence.tail
    mean_loss = pl.col if _row_loss_of(metric).is_ratio else estimator.loss
    loss = (sign or 1) * reduce(operator.sub, (mean_loss(name) for name in request.metric_names))
    # Pool each candidate with its remaining rows, since together they are all the data.
    estimator.pool = replace(estimator.pool, family=np.arange(estimator.table.height) // 2)
    estimates = estimator.pooled_estimates({"loss": loss})["loss"]
    rest, inside = estimates[0::2], estimates[1::2]
    p, _, _, reason = unpaired_worse_test(
        inside, rest, Direction.LOWER if sign else metric.direction, tail
    )
    if request.baseline is not None:
        regression_test = t_test(inside, tail)
        p = np.maximum(p, regression_test.p_value)
        reason = np.where(reason == "", regression_test.reason, reason)
    # The search's p-value uses the variance of all rows, which guards against a few similar ones.
    search_p, n_tried = np.array(
        [(finding.p_value, finding.n_candidates) for finding in findings]
    ).T
    if sign == 0:
        search_p = 2 * search_p
    else:
        p = p / 2
    is_insignificant = (
        (search_p * n_tried >= 1) & (reason != TOO_FEW_UNITS) & (reason != UNEVEN_WEIGHTS)
    )
    p = np.where(is_insignificant, 1.0, np.maximum(search_p, p) * n_tried)
    rest_table = estimator.table.gather_every(2, offset=0)
    table = estimator.table.gather_every(2, offset=1)
    names = dict(zip((VALUE, BASELINE), request.metric_names, strict=False))
    table = table.select(
        MODEL,
        "n",
        to_series("p_adjusted", p),
        to_series(UNTESTED_REASON, np.where(is_insignificant, "", reason)),
        *(rest_table[name].alias(f"rest_{side}") for side, name in names.items()),
        segment=pl.Series(" and ".join(map(str, finding.conditions)) for finding in findings),
        filter=pl.Series(conditions_to_json(finding.conditions) for finding in findings),
        **names,
    )
    return _significant_first(table)


def _bin_count(depth: int) -> int:
    return 10 if depth <= 2 else 5


def _check_candidate_count(spans: Sequence[int], depth: int) -> None:
    """Raise a ValueError if combining up to `depth` features gives over `MAX_CANDIDATES` segments.

    `spans` has the number of possible conditions on each feature.
    """
    by_depth = [1] + [0] * min(depth, len(spans))
    for count in spans:
        by_depth[1:] = [
            same_depth + one_shallower * count for one_shallower, same_depth in pairwise(by_depth)
        ]
    if sum(by_depth) > MAX_CANDIDATES:
        raise ValueError(
            f"{len(spans)} features at depth {depth} make {sum(by_depth):,} segments to try, and "
            f"the limit is {MAX_CANDIDATES:,}: pass fewer features or a lower depth"
        )
