"""A model against its baseline, and a segment against other rows."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from .._core.direction import Direction
from .._engine.confidence import Confidence
from .._engine.layout import MODEL, cast_key
from .._engine.pairing import BASELINE, VALUE
from .._engine.results import collect
from .estimates import Estimates
from .scores import column, scale_of
from .slopes import floats
from .spread import (
    EXTREME,
    NO_EVENTS,
    ROUNDING,
    Array,
    Spread,
    Test,
    because,
    blank,
    holm,
    significance,
)


def comparison(
    estimates: Estimates, *, margin: float = 0.0, folds: Sequence[str] = ()
) -> pl.DataFrame:
    """The table of a request `against_baseline`, with what can be said of the `difference`.

    `p_value` is for no difference, with `lower`, `upper`, `statistic` and any `reason` not to test.
    `side` is 1 where the model looks worse by more than `margin`, -1 where it does not, and 0 if
    the metric has no direction. `p_side` is the two-sided p-value of that.
    """
    metric, tail = estimates.scores[VALUE].metric, estimates.confidence.tail
    value, baseline = pl.col(VALUE), pl.col(BASELINE)
    quantities = {"difference": value - baseline}
    # Two RMSEs or R² are equal just if their mean losses are, and those make the surer test.
    if estimates.loss_column(VALUE) and not _is_the_loss(estimates):
        quantities["loss"] = estimates.loss(VALUE) - estimates.loss(BASELINE)
    if metric.direction == Direction.ZERO:
        # |a| < |b| when a - b and a + b differ in sign, so both signs have to be certain.
        quantities |= {
            "sum": value + (1 + margin) * baseline,
            "excess": value - (1 + margin) * baseline,
        }
    elif margin:
        quantities["excess"] = value - baseline - metric.direction.worse * margin * baseline.abs()
    spreads = estimates.spreads(quantities)
    if folds:
        spreads = {
            name: s.plain(_overlap(estimates, folds, s.draws)) for name, s in spreads.items()
        }
    tests = {name: significance(spread, tail) for name, spread in spreads.items()}
    difference, tested = spreads["difference"], spreads.get("loss", spreads["difference"])
    outcome = (
        _reconciled(difference, tests["difference"], tested, tests["loss"])
        if "loss" in tests
        else tests["difference"]
    )

    side, p_side, reason = _side(metric.direction, spreads, tests | {"difference": outcome})
    with np.errstate(all="ignore"):
        is_rounding = abs(difference.estimate) <= ROUNDING * abs(floats(estimates.table[BASELINE]))
        statistic = np.sign(difference.estimate) * abs(tested.estimate) / tested.error
    return estimates.table.with_columns(
        *(column(name, getattr(outcome, name)) for name in outcome._fields),
        column("p_side", p_side),
        column("side_reason", reason),
        column("statistic", blank(statistic, outcome.reason)),
        difference=quantities["difference"],
        side=np.nan_to_num(side),
        equal=is_rounding
        & np.isfinite(difference.estimate)
        & (tested.is_flat | (tested.reason == EXTREME) | (tested.draws < 3)),
        unanimous=tested.unanimous,
        draws=tested.draws,
    )


def _side(
    direction: Direction, spreads: Mapping[str, Spread], tests: Mapping[str, Test]
) -> tuple[Array, Array, Array]:
    """The `side` of `comparison`, its p-value, and any reason for none."""
    signs = {name: np.sign(spread.estimate) for name, spread in spreads.items()}
    if direction == Direction.ZERO:
        a, b = tests["excess"], tests["sum"]
        return (
            signs["excess"] * signs["sum"],
            np.maximum(a.p_value, b.p_value),
            np.where(a.reason == "", b.reason, a.reason),
        )
    plain = tests["difference"]
    if "excess" not in tests:
        return direction.worse * signs["difference"], plain.p_value, plain.reason
    side, p = direction.worse * signs["excess"], tests["excess"].p_value
    # A model that is beyond the margin must also be worse, and one that is better is within it.
    is_better = direction.worse * signs["difference"] < 0
    p = np.where(
        side > 0, np.maximum(p, plain.p_value), np.where(is_better, np.fmin(p, plain.p_value), p)
    )
    reason = np.where(tests["excess"].reason == "", plain.reason, tests["excess"].reason)
    return side, p, np.where(np.isnan(p), reason, "")


def _is_the_loss(estimates: Estimates) -> bool:
    scores, losses = (
        estimates.table.select(pick(VALUE).alias("a"), pick(BASELINE).alias("b"))
        for pick in (pl.col, estimates.loss)
    )
    return scores.fill_nan(None).equals(losses)


def _reconciled(difference: Spread, own: Test, loss: Spread, of_loss: Test) -> Test:
    """The test of the losses, with the difference's own bounds unless they tell another story."""
    with np.errstate(all="ignore"):
        slope = np.where(
            loss.estimate != 0, difference.estimate / loss.estimate, difference.error / loss.error
        )
        scaled = np.sort([slope * of_loss.lower, slope * of_loss.upper], axis=0)
    agrees = (own.reason == "") & (
        (own.lower * own.upper > 0) == (of_loss.lower * of_loss.upper > 0)
    )
    lower, upper = np.where(agrees, (own.lower, own.upper), scaled)
    p_value = np.where(difference.estimate == 0, 1.0, of_loss.p_value)  # a formula may clip both
    p_value, lower, upper = (blank(part, of_loss.reason) for part in (p_value, lower, upper))
    return Test(p_value, lower, upper, of_loss.reason)


def _overlap(estimates: Estimates, folds: Sequence[str], count: Array) -> Array:
    """Folds share training rows, which multiplies the variance (Nadeau and Bengio 2003)."""
    repeats = np.ones(len(count))
    if len(folds) > 1:
        units, order = estimates.request, [*estimates.keys, MODEL]
        repeat = pl.struct(folds[:-1]).filter(units.population.counted).n_unique().alias(":repeats")
        known = estimates.table.select(order).join(
            collect(units.aggregate(estimates.keys, [repeat])),
            order,
            "left",
            nulls_equal=True,
            maintain_order="left",
        )
        repeats = floats(known[":repeats"])
    with np.errstate(all="ignore"):
        return np.asarray(1 + count / (count / repeats - 1))


def adjusted(p_values: pl.Series) -> pl.Series:
    return column("p_adjusted", holm(floats(p_values)))


def spread_of(estimates: Estimates, name: str) -> Spread:
    """A score on the scale on which it is tested, turned to rise with the score."""
    scale = scale_of(estimates, name)
    return estimates.spreads({name: scale.slope * scale.quantity})[name]


def worse_than(own: Spread, other: Spread, direction: Direction, tail: float) -> Test:
    """Two-sided, whether a score is worse than one on other rows; p is 1 if it looks better."""
    gap = own.minus(other)
    found = significance(gap, tail)
    if direction == Direction.ZERO:  # it must also be off in its own right
        off = significance(own, tail)
        is_worse = abs(own.estimate) > abs(other.estimate)
        found = found._replace(
            p_value=np.maximum(found.p_value, off.p_value),
            reason=np.where(found.reason == "", off.reason, found.reason),
        )
    else:
        is_worse = direction.worse * gap.estimate >= 0
    # One that looks better is judged, unless it is too small to say anything about.
    reason = np.where(is_worse, found.reason, because(gap.reason, (own.eventless, NO_EVENTS)))
    return found._replace(
        p_value=blank(np.where(is_worse, found.p_value, 1.0), reason), reason=reason
    )


def shown(p_values: pl.Series, is_worse: pl.Series, confidence: Confidence) -> pl.Series:
    """Which results are shown to be worse: one-sided, and allowing for how many were tested."""
    one_sided = np.where(is_worse.fill_null(False), floats(p_values) / 2, floats(p_values) * 0 + 1)
    return pl.Series("shown", holm(one_sided) < confidence.alpha)


def beyond_limit(estimates: Estimates, name: str, limit: float) -> pl.DataFrame:
    """The table, with where a score is `shown` to be beyond it, and any `reason` not to test."""
    direction, value = estimates.scores[name].metric.direction, pl.col(name)
    spread = estimates.spreads({name: value})[name]
    two_sided = direction == Direction.ZERO
    found = significance(
        spread,
        estimates.confidence.tail,
        np.sign(spread.estimate) * abs(limit) if two_sided else limit,
    )
    is_worse = estimates.table.select(
        direction.badness(value) > direction.badness(pl.lit(limit))
    ).to_series()
    p_values = column("", found.p_value * (2 if two_sided else 1))
    return estimates.table.with_columns(
        shown(p_values, is_worse, estimates.confidence), column("reason", found.reason)
    )


def difference_between(
    before: Estimates, after: Estimates, types: Mapping[str, pl.DataType]
) -> pl.DataFrame:
    """The `Test` of the one score's change, for the rows that both have. `types` are the keys'."""
    labels = (
        e.table.select(cast_key(k, t) for k, t in types.items()).with_row_index(side)
        for e, side in ((before, ":before"), (after, ":after"))
    )
    both = next(labels).join(next(labels), list(types), nulls_equal=True)
    old, new = (
        e.spreads({VALUE: pl.col(e.request.names[0])})[VALUE][both[side].to_numpy()]
        for e, side in ((before, ":before"), (after, ":after"))
    )
    found = significance(new.minus(old), before.confidence.tail)
    return both.select(*types, *(column(name, getattr(found, name)) for name in found._fields))
