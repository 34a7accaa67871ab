"""A row for each quantile level, gathered into a row for each forecast.

Each metric is first given what it lacks, as options that name a `Pick` from a forecast's rows.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import polars as pl

from .._core.definition import Definition
from .._core.inputs import as_floats, is_number
from .._core.metric import resolve
from .._metrics.quantiles import forecast_loss, pinball_loss, pinball_part
from .caveats import as_sentence
from .cells import LEVELS
from .gathering import REPEATS_CURE, gather_forecasts, has_repeats
from .hashing import hash_integers, uint64
from .layout import MODEL
from .request import LogRequest, Request
from .results import aggregate, collect
from .score import ACTUAL, PREDICTED

QUANTILE = ":quantile 0"  # the column of levels
DECIMALS = 6  # in which two levels must agree
_LEVEL = pl.col(QUANTILE)
_VALUE = pl.col(PREDICTED)
_ACTUAL = pl.col(ACTUAL)
_INTERVALS = ("coverage", "interval_score", "interval_width")
_PINBALL_PREFIX = "pinball loss at "


class Pick(str):
    """The name of a value that is taken from a forecast's rows. A summary stores the name."""

    ENDING = " of quantile rows"
    aggregate: pl.Expr
    needs_pairs: bool


def _make_pick(name: str, aggregate: pl.Expr, *, needs_pairs: bool = False) -> Pick:
    pick = Pick(f"the {name}{Pick.ENDING}")
    pick.aggregate = aggregate
    pick.needs_pairs = needs_pairs
    return pick


def round_level(level: pl.Expr) -> pl.Expr:
    """Levels without the noise of Float32 or of a sum. One such as 1/3 moves by under 1e-6."""
    return level.round(DECIMALS)


def _value_at_level(level: float, value: pl.Expr = _VALUE) -> pl.Expr:
    return pl.when(round_level(pl.lit(level)) == _LEVEL).then(value).max()


def for_quantile_rows(metric: Definition) -> Definition:
    """The metric, with picks for the options that quantile rows fill in."""
    options = metric.options

    def as_forecast_loss(loss: Pick) -> Definition:
        return (
            resolve(forecast_loss)
            .with_arguments(loss=loss, scale=options.get("scale"))
            .named(metric.name)
        )

    if metric.identity == "weighted_interval_score" and "quantiles" not in options:
        if part := options.get("part"):
            mean = pinball_part(_ACTUAL, _VALUE, _LEVEL, part).mean()
            return as_forecast_loss(_make_pick(part, 2 * mean, needs_pairs=True))
        mean = pinball_loss(_ACTUAL, _VALUE, _LEVEL).mean()
        return as_forecast_loss(_make_pick("weighted interval score", 2 * mean))
    if metric.identity == "pinball" and is_number(options.get("quantile")):
        level = float(options["quantile"])
        loss = _value_at_level(level, pinball_loss(_ACTUAL, _VALUE, level))
        return as_forecast_loss(_make_pick(f"{_PINBALL_PREFIX}{level}", loss))
    if metric.identity in _INTERVALS and not options.keys() & {"lower", "upper"}:
        if options.get("level") is None:
            raise TypeError(
                f"on quantile rows {metric.kind} needs the level of its interval, as in "
                f"`rm.{metric.kind}.with_options(level=0.9)`"
            )
        ends = ((1 + side * float(options["level"])) / 2 for side in (-1, 1))
        lower, upper = (_make_pick(f"{end:.6g} quantile", _value_at_level(end)) for end in ends)
        return metric.with_arguments(lower=lower, upper=upper)
    for definition in (metric, *(metric.arguments[name] for name in metric.nested)):
        quantile = definition.arguments.get("quantile")
        is_median = is_number(quantile) and quantile == 0.5
        if definition.identity in ("pinball", "d2_pinball") and not is_median:
            raise ValueError(
                f"on quantile rows {metric.name} would read only the median: use "
                "'weighted_interval_score', or `pinball` with one level"
            )
    return metric


def averages_over_levels(metric: Definition) -> bool:
    """Whether a metric of quantile rows, stored or not, depends on which levels a model gives."""
    return metric.kind == "forecast_loss" and _PINBALL_PREFIX not in metric.options["loss"]


def as_levels(column: pl.Expr, dtype: pl.DataType, name: str) -> pl.Expr:
    """Quantile levels as floats. Text without a digit, such as "point", is no level, and null."""
    if dtype in (pl.String, pl.Categorical, pl.Enum):
        text = column.cast(pl.String)
        column = pl.when(text.str.contains(r"\d")).then(text)
        dtype = pl.String()
    return as_floats(column, dtype, name, "number")


def gather_quantiles(log: LogRequest, picks: Mapping[str, Pick]) -> LogRequest:
    """The log with a row for each forecast and model. `picks` are by their slot."""
    rows = log.rows.with_columns(round_level(_LEVEL))
    # A row without a level, such as a hub's point forecast, is no quantile.
    rows = rows.with_columns(
        pl.when(_LEVEL.is_not_null()).then(_VALUE), pl.when(_VALUE.is_not_null()).then(_LEVEL)
    )
    values = {slot: pick.aggregate for slot, pick in picks.items()}
    values[PREDICTED] = _value_at_level(0.5)
    model_slots = log.model_slots
    if any(averages_over_levels(score.metric) for score in log.scores):
        values[LEVELS] = _signature_of_levels()
        model_slots = (*model_slots, LEVELS)
    forecasts = gather_forecasts(
        log.with_rows(rows), QUANTILE, values, _forecast_faults(log, picks)
    )
    by_level = replace(
        log, rows=rows, model_slots=tuple(slot for slot in log.model_slots if slot not in picks)
    )
    return replace(forecasts, model_slots=model_slots, by_level=by_level)


def _forecast_faults(log: LogRequest, picks: Mapping[str, Pick]) -> dict[str, pl.Expr]:
    """What may be wrong with a forecast's rows: aggregates, by the words that describe them."""
    is_outside = ~_LEVEL.is_between(0, 1).all()
    faults = {
        "has a level outside 0 to 1: levels are fractions, such as 0.9": is_outside,
        f"has a level more than once: {REPEATS_CURE}": has_repeats(_LEVEL),
    }
    if any(pick.needs_pairs for pick in picks.values()):
        asymmetry = (_LEVEL - 0.5).sum().abs() + (_LEVEL - 0.5).pow(3).sum().abs()
        faults["has levels that do not pair up about 0.5, as `part` needs"] = asymmetry > 1e-9
    for score in log.scores:
        if score.slots.get(("lower",)) in picks:
            lower, upper = (picks[score.slots[end,]].aggregate for end in ("lower", "upper"))
            message = f"has quantiles that cross, which {score.name} cannot score: sort its values"
            faults[message] = lower.fill_nan(None) > upper.fill_nan(None)
    return faults


def _signature_of_levels() -> pl.Expr:
    """A hash of the set of a forecast's levels, or null if it has none."""
    millionths = (_LEVEL * 10**DECIMALS).round().cast(pl.UInt64, strict=False)
    top_bits = hash_integers(millionths) // uint64(2**20)  # so that the sum cannot overflow
    return top_bits.sum().replace(0, None)


def levels_caveat(request: Request) -> str:
    """Words for the cases in which a request's models average over different levels, if any."""
    if LEVELS not in request.model_slots:
        return ""
    if isinstance(request, LogRequest):
        cases = request.rows.group_by(request.roles.row)
        return _mismatch_caveat(cases.agg(differs=pl.min(LEVELS) != pl.max(LEVELS)), "case")
    levels = pl.col(request.columns_of([LEVELS]))
    differs = pl.min_horizontal(levels) != pl.max_horizontal(levels)
    return _mismatch_caveat(request.rows.select(differs=differs), "case")


def stored_levels_caveat(cells: pl.DataFrame, keys: Sequence[str]) -> str:
    """Words for the segments of a summary in which models average over different levels, if any."""
    if LEVELS not in cells.columns or not cells[LEVELS].count():
        return ""
    # A number that stands for all the sets of levels that a model gives in a segment.
    signature = pl.col(LEVELS).unique().bitwise_xor()
    models = cells.lazy().drop_nulls(LEVELS).group_by(*keys, MODEL).agg(signature)
    return _mismatch_caveat(
        aggregate(models, keys, [(pl.n_unique(LEVELS) > 1).alias("differs")]), "segment"
    )


def _mismatch_caveat(groups: pl.LazyFrame, noun: str) -> str:
    """The sentence for a table with a row for each case or segment, and a column `differs`."""
    count, total = collect(groups.select(pl.sum("differs"), pl.len())).row(0)
    return as_sentence(describe_level_mismatch(count, total, noun)) if count else ""


def describe_level_mismatch(count: int, total: int, noun: str = "case") -> str:
    """Words for a number of cases, or of segments, in which models give different levels."""
    return (
        f"the models give different quantile levels in {count:,} of {total:,} {noun}s, so their "
        "scores are not comparable there: keep only the levels that all of them give"
    )
