"""The search for segments on which a model does worst."""

import math
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from typing import Any

import polars as pl

from .._core.inputs import Column
from .._core.metric import Metric
from .._core.options import whole
from .._core.reductions import NAN
from .bins import learn_bins
from .conditions import kind_of, to_text
from .job import AnyFrame, Columns, Job, Source
from .layout import MODEL, collect
from .losses import RowLoss
from .progress import progress
from .sampling import sample

MIN_ROWS = 30
MAX_CANDIDATES = 25_000_000
_SCHEMA = pl.Schema(
    {
        "segment": pl.String,
        "n": pl.Int64,
        "value": pl.Float64,
        "rest_value": pl.Float64,
        "p_adjusted": pl.Float64,
        "filter": pl.String,
    }
)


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
) -> pl.DataFrame:
    """Search the features for segments where a model does worse than on the rest of the data.

    Segments are ranked by evidence, and near-copies of one already listed are dropped. There is
    one search for each model and each segment of `by`. Other arguments are as for `evaluate`.

    Parameters
    ----------
    features
        Columns of the frame. Numbers and times are binned, rare categories are pooled, and a
        missing value is a value.
    metric
        One that averages a loss over rows, or "bias".
    depth
        How many features a segment may combine.
    top
        How many segments to list.

    Returns
    -------
    The `segment` in words, its `n` and `value`, the `rest_value`, `p_adjusted`, which allows for
    every segment tried, and a `filter` to pass to `segment_filter`.
    """
    whole(1).check("depth", depth)
    whole(1).check("top", top)
    job = Job(frame, actual, predicted, by=by, weights=weights, metrics=metric, features=features)
    job.layout.check_names(_SCHEMA)
    sources = list({source.name: source for source in job.sources["features"]}.values())
    if not sources:
        raise ValueError("`features` matches no column")
    spans = math.comb(_bin_count(depth) + 1, 2)
    _check_size([3 if source.dtype == pl.Boolean else spans for source in sources], depth)

    (chosen,), keys = job.layout.metrics, job.layout.keys
    losses = [RowLoss(chosen, model.floats[0], "worst_segments") for model in job.models]
    segments = collect(job.rows.select(keys).unique()) if keys else pl.DataFrame({":all": [0]})
    tables = [pl.DataFrame(schema={**segments.schema, MODEL: pl.Int32, **_SCHEMA})]
    for segment in segments.iter_slices(1):
        rows = (
            job.rows.join(segment.lazy(), keys, "semi", nulls_equal=True, maintain_order="left")
            if keys
            else job.rows
        )
        for i, (model, loss) in enumerate(zip(job.models, losses, strict=True)):
            weight = {"weight": model.shared["weights"]} if weights is not None else {}
            term = pl.when(loss.gives_null).then(NAN).otherwise(loss.term)
            scored = rows.select(*(pl.col(s.private) for s in sources), loss=term, **weight)
            sign = 0 if chosen._traits.better == "zero" else loss.sign
            found = islice(_search(scored.drop_nulls("loss"), sources, loss, sign, depth), top)
            table = pl.DataFrame(list(found), _SCHEMA, orient="row")
            labels = segment.with_columns(pl.lit(i, pl.Int32).alias(MODEL))
            tables.append(labels.join(table, how="cross", maintain_order="right"))
    adjusted = (pl.col("p_adjusted") * segments.height * len(job.models)).clip(upper_bound=1.0)
    return job.layout.present(pl.concat(tables).with_columns(adjusted), list(_SCHEMA))


def _search(
    rows: pl.LazyFrame, features: Sequence[Source], loss: RowLoss, sign: int, depth: int
) -> Iterator[tuple[Any, ...]]:
    from .segment_search import Search

    kinds = [kind_of(feature.name, feature.dtype) for feature in features]
    some, total = sample(rows)
    if not total:
        return
    bins = [
        learn_bins(name, kind, some[private], total, _bin_count(depth), MIN_ROWS)
        for (name, _, private), kind in zip(features, kinds, strict=True)
    ]
    _check_size([len(list(feature.spans())) for feature in bins], depth)
    codes = [
        b.code(pl.col(f.private)).alias(f.private) for b, f in zip(bins, features, strict=True)
    ]
    search, weight = Search(bins, depth), pl.col("^weight$")
    is_good = pl.all_horizontal(pl.col("loss").is_finite(), weight.is_finite() & (weight > 0))
    with progress(total, "rows") as bar:
        for batch in rows.with_columns(codes).collect_batches(chunk_size=100_000):
            if not batch.select(is_good.all()).item():
                raise ValueError(
                    "some rows have a loss that is not a number, or a bad weight: `audit` gives "
                    "the cause. Filter them out, then search again."
                )
            search.add(batch)
            bar.update(batch.height)
    for found in search.findings(some.with_columns(codes), sign, MIN_ROWS):
        values = loss.metric_of(pl.Series([found.mean, found.rest_mean]))
        words = " and ".join(map(str, found.conditions))
        yield words, found.n, *values, found.p_value, to_text(found.conditions)


def _bin_count(depth: int) -> int:
    return 10 if depth <= 2 else 5


def _check_size(spans: Sequence[int], depth: int) -> None:
    """`spans` counts the conditions on each feature."""
    by_depth = [1] + [0] * min(depth, len(spans))
    for count in spans:
        by_depth[1:] = [own + fewer * count for fewer, own in pairwise(by_depth)]
    if sum(by_depth) > MAX_CANDIDATES:
        raise ValueError(
            f"{len(spans)} features at depth {depth} make {sum(by_depth):,} segments to try, and "
            f"the limit is {MAX_CANDIDATES:,}: pass fewer features or a lower depth"
        )
