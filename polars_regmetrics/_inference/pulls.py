"""The second scan: each draw's pull on some quantities, and the sums of its powers.

A row's pull is its share of the weight, times the formula's slope along each reduction, times the
row's distance from that reduction. A cluster's is the sum of its rows'. Dividing by 1 less the
draw's share makes it the change that leaving the draw out would bring, as in the jackknife.
"""

import operator
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import NamedTuple

import polars as pl

from .._core.population import count_of
from .._engine.plan import Plan
from .._engine.request import Request
from .._engine.results import collect
from .spread import Array

ID = ":id"  # the position of a segment and model in its table
# Beyond about this many clusters in all segments together, they are pooled into blocks.
MAX_CLUSTERS = 2**20
_MIN_BLOCKS = 32


class Pull(NamedTuple):
    weight: str  # the reduction that holds the total weight of its rows
    slopes: Mapping[str, Array]


def draws(
    request: Request,
    keys: Sequence[str],
    plan: Plan,
    partials: pl.DataFrame,
    pulls: Mapping[str, Pull],
) -> pl.LazyFrame:
    """A row for each draw: `ID`, each `share`, each pull and its unweighted `own` distance."""
    groups, weights = request.groups(keys), {pull.weight for pull in pulls.values()}
    read = {name for pull in pulls.values() for name in pull.slopes}
    centres = weights | read | {mean for name in read for mean in plan.reductions[name].means}
    factors = [
        pl.Series(f":slope {name} {column}", slope)
        for name, pull in pulls.items()
        for column, slope in pull.slopes.items()
    ]
    known = partials.select(*groups, *sorted(centres)).with_columns(factors).with_row_index(ID)
    if groups:
        rows = request.stacked().join(known.lazy(), groups, nulls_equal=True, maintain_order="left")
    else:
        rows = request.stacked().with_columns(
            pl.lit(c.item(), c.dtype).alias(c.name) for c in known
        )

    def distance(name: str) -> pl.Expr:
        reduction = plan.reductions[name]
        terms = [term.cast(pl.Float64) for term in reduction.terms]
        if reduction.means:
            a, b = (term - pl.col(mean) for term, mean in zip(terms, reduction.means, strict=True))
            return a * b - pl.col(name)
        return terms[0] - pl.col(name)

    def own_distance(name: str, pull: Pull) -> pl.Expr:
        parts = [pl.col(f":slope {name} {column}") * distance(column) for column in pull.slopes]
        counts = plan.reductions[pull.weight].population.counted
        return pl.when(counts).then(reduce(operator.add, parts) if parts else 0.0)

    shares = {share(w): plan.reductions[w].population.weight() / pl.col(w) for w in sorted(weights)}
    clusters = _clusters(request, partials)
    owns = {own(name): own_distance(name, pull) for name, pull in pulls.items()}
    pulled = {name: pl.col(own(name)) * pl.col(share(pull.weight)) for name, pull in pulls.items()}
    rows = rows.select(ID, *clusters, **shares, **owns).with_columns(**pulled)
    if clusters:
        by_cluster = rows.group_by(ID, *(column.meta.output_name() for column in clusters))
        rows = by_cluster.agg(pl.col(*shares, *pulls).sum(), pl.col(*owns).mean())
    return rows


def own(pull: str) -> str:
    return f"{pull} own"


def share(weight: str) -> str:
    return f":share {weight}"


def jackknifed(name: str, pull: Pull) -> pl.Expr:
    return pl.col(name) / (1 - pl.col(share(pull.weight)))


def _clusters(request: Request, partials: pl.DataFrame) -> list[pl.Expr]:
    columns = request.carried.get("cluster", ())
    if columns and partials["n"].sum() > MAX_CLUSTERS:
        blocks, identity = (
            max(_MIN_BLOCKS, MAX_CLUSTERS // partials.height),
            pl.struct(columns).hash(),
        )
        if collect(request.rows.select(identity.approx_n_unique())).item() > blocks:
            return [(identity % blocks).alias(":block")]
    return [pl.col(column) for column in columns]


def power_sums(
    rows: pl.LazyFrame,
    pulls: Mapping[str, Pull],
    request: Request,
    partials: pl.DataFrame,
    for_tests: bool,
) -> pl.DataFrame:
    """By `ID`: `<pull> 1` to `4`, and each weight's `draws` and sum of squared `shares`.

    Tests also get the `largest` pull, and the `low` and `high` of the draws' own distances. With
    weights they get the powers of those too, which are the pulls as if weights were `even`.
    """
    # Single rows without weights have equal shares, which are quicker to apply to the sums.
    are_equal = request.weights is None and not request.carried.get("cluster")
    columns: dict[str, pl.Expr] = {}
    for name, pull in pulls.items():
        distance = pl.col(own(name))
        # Distances from a mean add up to 0, so their first power is not needed.
        columns |= (
            _powers(name, distance, (2, 3, 4)) if are_equal else _of_draws(name, pull, for_tests)
        )
        if for_tests:
            columns |= {f"{name} low": distance.min(), f"{name} high": distance.max()}
        if for_tests and request.weights is not None:
            columns |= _powers(f"{name} even", distance, (1, 2, 3))
    known = partials.select({pull.weight for pull in pulls.values()}).with_row_index(ID)
    if known.height == 1:
        sums = known.hstack(collect(rows.select(**columns)))
    else:
        sums = known.join(
            collect(rows.group_by(ID).agg(**columns)), ID, "left", maintain_order="left"
        )
    for name, pull in pulls.items() if are_equal else ():
        sums = sums.with_columns(**_with_equal_shares(name, pull, for_tests))
    return sums


def _powers(name: str, x: pl.Expr, powers: Sequence[int]) -> dict[str, pl.Expr]:
    products = {1: x, 2: x * x, 3: x * x * x, 4: (x * x) * (x * x)}  # quicker than `pow`
    return {f"{name} {power}": products[power].sum() for power in powers}


def _of_draws(name: str, pull: Pull, for_tests: bool) -> dict[str, pl.Expr]:
    h, x = pl.col(share(pull.weight)), jackknifed(name, pull)
    counts = {f"{pull.weight} draws": count_of(h > 0), f"{pull.weight} shares": (h * h).sum()}
    largest = {f"{name} largest": x.abs().max()} if for_tests else {}
    return _powers(name, x, (1, 2, 3, 4)) | counts | largest


def _with_equal_shares(name: str, pull: Pull, for_tests: bool) -> dict[str, pl.Expr]:
    """What `_of_draws` gives, from the sums of the distances."""
    count = pl.col(pull.weight)
    columns = {f"{name} {i}": pl.col(f"{name} {i}") / (count - 1) ** i for i in (2, 3, 4)}
    if for_tests:
        columns[f"{name} largest"] = pl.max_horizontal(-pl.col(f"{name} low"), f"{name} high") / (
            count - 1
        )
    return columns | {
        f"{name} 1": pl.lit(0.0),
        f"{pull.weight} draws": count,
        f"{pull.weight} shares": 1 / count,
    }
