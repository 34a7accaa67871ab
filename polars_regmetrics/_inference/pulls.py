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
    scaled: dict[str, pl.Expr] = {}
    for name, pull in pulls.items():
        h, distance, count = pl.col(share(pull.weight)), pl.col(own(name)), pl.col(pull.weight)
        x = distance if are_equal else jackknifed(name, pull)
        powers = (x, x * x, x * x * x, (x * x) * (x * x))
        columns |= {f"{name} {i}": power.sum() for i, power in enumerate(powers, 1)}
        counts = {f"{pull.weight} draws": count_of(h > 0), f"{pull.weight} shares": (h * h).sum()}
        if for_tests:
            columns |= {f"{name} low": distance.min(), f"{name} high": distance.max()}
        if are_equal:
            del columns[f"{name} 1"]  # distances from a mean add up to 0
            scaled |= {f"{name} {i}": pl.col(f"{name} {i}") / (count - 1) ** i for i in (2, 3, 4)}
            scaled |= {
                f"{name} 1": pl.lit(0.0),
                **dict(zip(counts, (count, 1 / count), strict=True)),
            }
            if for_tests:
                scaled[f"{name} largest"] = pl.max_horizontal(
                    -pl.col(f"{name} low"), f"{name} high"
                ) / (count - 1)
        else:
            columns |= counts | ({f"{name} largest": x.abs().max()} if for_tests else {})
        if for_tests and request.weights is not None:
            columns |= {f"{name} even {i}": distance.pow(i).sum() for i in range(1, 4)}
    known = partials.select({pull.weight for pull in pulls.values()}).with_row_index(ID)
    if known.height == 1:
        return known.hstack(collect(rows.select(**columns))).with_columns(**scaled)
    sums = collect(rows.group_by(ID).agg(**columns))
    return known.join(sums, ID, "left", maintain_order="left").with_columns(**scaled)
