"""Quantile forecasts given as one row per level, gathered into one row per forecast.

Each metric is first given the inputs that it lacks, such as an interval's bounds, as options that
name a `Pick`: a value aggregated from a forecast's rows.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import polars as pl

from .._core.definition import Definition
from .._core.engines import collect
from .._core.inputs import as_floats, is_number
from .._core.metric import resolve
from .._metrics.quantiles import forecast_loss, pinball_loss, pinball_part
from .._partials.cells import LEVELS
from .._partials.score import ACTUAL, PREDICTED
from .._queries.grouping import aggregate
from .._queries.hashing import hash_integers, uint64
from .._results.caveats import as_sentence
from .._results.layout import MODEL
from .gathering import REPEATS_ADVICE, gather_forecasts, has_repeats
from .request import LogRequest, Request

QUANTILE = ":quantile 0"  # the column of levels
DECIMALS = 6  # two levels are the same if they agree to this many decimals
_LEVEL = pl.col(QUANTILE)
_VALUE = pl.col(PREDICTED)
# So a forecast without an actual still has a loss. That is not scored, but shows that it was made.
_ACTUAL = pl.col(ACTUAL).fill_null(0)
_INTERVALS = ("coverage", "interval_score", "interval_width")
# Any other word may be a level that we cannot read, such as "upper", and is refused.
_LEVELS_IN_WORDS = {"median": "0.5"} | dict.fromkeys(["point", "mean", "mode", "na", "nan"], "")
_PINBALL_PREFIX = "pinball loss at "


class Pick(str):
    """The name of a value that is aggregated from a forecast's quantile rows.

    It is a string so that a summary can store it. `aggregate` computes the value, and `needs_pairs`
    says whether the levels must be symmetric about 0.5.
    """

    ENDING = " of quantile rows"
    aggregate: pl.Expr
    needs_pairs: bool


def _make_pick(name: str, aggregate: pl.Expr, *, needs_pairs: bool = False) -> Pick:
    """Return a `Pick` that reads "the <name> of quantile rows" and is computed by `aggregate`."""
    pick = Pick(f"the {name}{Pick.ENDING}")
    pick.aggregate = aggregate
    pick.needs_pairs = needs_pairs
    return pick


def round_level(level: pl.Expr) -> pl.Expr:
    """Return each quantile level rounded to 6 decimals, so that equal levels compare equal.

    This removes the rounding error of Float32 or of a sum. A level such as 1/3 moves by under 1e-6.
    """
    return level.round(DECIMALS)


def _value_at_level(level: float, value: pl.Expr = _VALUE) -> pl.Expr:
    """Return an aggregate: `value` in a forecast's row at this quantile level, or null if none."""
    return pl.when(round_level(pl.lit(level)) == _LEVEL).then(value).max()


def for_quantile_rows(metric: Definition) -> Definition:
    """Return the metric adapted to forecasts that have one row per quantile level.

    The weighted interval score and the pinball loss become a mean of one loss per forecast. An
    interval metric takes its bounds from the quantiles that match its `level`. Other metrics are
    returned unchanged. Raise if an interval has no level, or if a metric of other quantiles would
    read only the median.
    """
    options = metric.options

    def as_forecast_loss(loss: Pick) -> Definition:
        """Return a metric that averages `loss` over forecasts, with the original name and scale."""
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
    """Test whether a metric averages over all the quantile levels that a model gives.

    The weighted interval score does, and the pinball loss at one level does not. The test also
    works on a metric that was read from a stored summary.
    """
    return metric.kind == "forecast_loss" and _PINBALL_PREFIX not in metric.options["loss"]


def as_levels(column: pl.Expr, dtype: pl.DataType, name: str) -> pl.Expr:
    """Return each row's quantile level as a float, with null for a row that is no quantile."""
    if dtype in (pl.String, pl.Categorical, pl.Enum):
        text = column.cast(pl.String)
        word = text.str.strip_chars().str.to_lowercase()
        column = word.replace_strict(_LEVELS_IN_WORDS, default=text, return_dtype=pl.String)
        dtype = pl.String()
    return as_floats(column, dtype, name, "number")


def gather_quantiles(log: LogRequest, picks: Mapping[str, Pick]) -> LogRequest:
    """Return the log with each forecast's quantile rows reduced to one row per model.

    The prediction becomes the median, and each slot in `picks` holds its
    aggregate. `LEVELS` is added if a metric averages over levels, and `by_level` keeps the quantile
    rows. Raise if a forecast is malformed.
    """
    rows = log.rows.with_columns(round_level(_LEVEL))
    # A row without a level, such as a hub's point forecast, is not a quantile.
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
    """Return the checks on a forecast's quantile rows, as a dict keyed by error message.

    Each value is a Boolean aggregate that is true if the forecast has that fault, such as a
    repeated level or quantiles that cross.
    """
    is_outside = ~_LEVEL.is_between(0, 1).all()
    faults = {
        "has a level outside 0 to 1: levels are fractions, such as 0.9": is_outside,
        f"has a level more than once: {REPEATS_ADVICE}": has_repeats(_LEVEL),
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
    """Return an aggregate that hashes a forecast's set of quantile levels; null if it has none."""
    millionths = (_LEVEL * 10**DECIMALS).round().cast(pl.UInt64, strict=False)
    top_bits = hash_integers(millionths) // uint64(2**20)  # so that the sum cannot overflow
    return top_bits.sum().replace(0, None)


def levels_caveat(request: Request) -> str:
    """Return a warning that counts the cases in which models give different quantile levels.

    Return "" if there are none, or if no metric averages over the levels.
    """
    if LEVELS not in request.model_slots:
        return ""
    if isinstance(request, LogRequest):
        cases = request.rows.group_by(request.roles.row)
        return _mismatch_caveat(cases.agg(differs=pl.min(LEVELS) != pl.max(LEVELS)), "case")
    levels = pl.col(request.columns_of([LEVELS]))
    differs = pl.min_horizontal(levels) != pl.max_horizontal(levels)
    return _mismatch_caveat(request.rows.select(differs=differs), "case")


def stored_levels_caveat(cells: pl.DataFrame, keys: Sequence[str]) -> str:
    """Return a warning that counts a summary's segments in which models give different levels.

    `cells` is the summary's table, and `keys` define its segments. Return "" if the models agree on
    their quantile levels everywhere, or if no levels were stored.
    """
    if LEVELS not in cells.columns or not cells[LEVELS].count():
        return ""
    # A number that stands for all the sets of levels that a model gives in a segment.
    signature = pl.col(LEVELS).unique().bitwise_xor()
    models = cells.lazy().drop_nulls(LEVELS).group_by(*keys, MODEL).agg(signature)
    return _mismatch_caveat(
        aggregate(models, keys, [(pl.n_unique(LEVELS) > 1).alias("differs")]), "segment"
    )


def _mismatch_caveat(groups: pl.LazyFrame, noun: str) -> str:
    """Return a warning that counts the groups whose models give different levels, or "" if none.

    `groups` has a Boolean column `differs`, and a row for each case or segment, as `noun` says.
    """
    count, total = collect(groups.select(pl.sum("differs"), pl.len())).row(0)
    return as_sentence(describe_level_mismatch(count, total, noun)) if count else ""


def describe_level_mismatch(count: int, total: int, noun: str = "case") -> str:
    """Return a message that models give different quantile levels in `count` of `total` cases.

    `noun` may name something else than cases, such as segments.
    """
    return (
        f"the models give different quantile levels in {count:,} of {total:,} {noun}s, so their "
        "scores are not comparable there: keep only the levels that all of them give"
    )
