"""A row for each quantile level, gathered into a row for each forecast.

Each metric is first given what it lacks, as options that name a `Pick` from a forecast's rows.
"""

from collections.abc import Mapping
from dataclasses import replace

import polars as pl

from .._core.definition import Definition
from .._core.inputs import is_number
from .._core.metric import resolve
from .._metrics.quantiles import forecast_loss, pinball_loss, pinball_part
from .cells import LEVELS
from .doubts import as_sentence
from .hashing import scrambled, word
from .layout import MODEL
from .request import LogRequest, Origin, Request
from .results import collect
from .score import ACTUAL, PREDICTED

QUANTILE = ":quantile 0"  # the column of levels
DECIMALS = 6  # in which two levels must agree
_LEVEL, _VALUE, _Y = pl.col(QUANTILE), pl.col(PREDICTED), pl.col(ACTUAL)
_INTERVALS = ("coverage", "interval_score", "interval_width")
_UNPAIRED = "unpaired"
_AT_ONE_LEVEL = "pinball loss at "


class Pick(str):
    """The name of a value that is taken from a forecast's rows. A summary stores the name."""

    ENDING = " of quantile rows"
    aggregate: pl.Expr
    needs_pairs: bool


def _pick(name: str, aggregate: pl.Expr, *, needs_pairs: bool = False) -> Pick:
    pick = Pick(f"the {name}{Pick.ENDING}")
    pick.aggregate = aggregate
    pick.needs_pairs = needs_pairs
    return pick


def tidy(level: pl.Expr) -> pl.Expr:
    """Levels without the noise of Float32 or of a sum. One such as 1/3 moves by under 1e-6."""
    return level.round(DECIMALS)


def _at(level: float, value: pl.Expr = _VALUE) -> pl.Expr:
    return pl.when(tidy(pl.lit(level)) == _LEVEL).then(value).max()


def for_quantile_rows(metric: Definition) -> Definition:
    """The metric, with picks for the options that quantile rows fill in."""
    options = metric.options

    def of_losses(loss: Pick) -> Definition:
        return (
            resolve(forecast_loss).given(loss=loss, scale=options.get("scale")).named(metric.name)
        )

    if metric.identity == "weighted_interval_score" and "quantiles" not in options:
        if part := options.get("part"):
            mean = pinball_part(_Y, _VALUE, _LEVEL, part).mean()
            return of_losses(_pick(part, 2 * mean, needs_pairs=True))
        mean = pinball_loss(_Y, _VALUE, _LEVEL).mean()
        return of_losses(_pick("weighted interval score", 2 * mean))
    if metric.identity == "pinball" and is_number(options.get("quantile")):
        level = float(options["quantile"])
        return of_losses(
            _pick(f"{_AT_ONE_LEVEL}{level}", _at(level, pinball_loss(_Y, _VALUE, level)))
        )
    if metric.identity in _INTERVALS and not options.keys() & {"lower", "upper"}:
        if options.get("level") is None:
            raise TypeError(
                f"on quantile rows {metric.kind} needs the level of its interval, as in "
                f"`rm.{metric.kind}.with_options(level=0.9)`"
            )
        ends = ((1 + side * float(options["level"])) / 2 for side in (-1, 1))
        lower, upper = (_pick(f"{end:.6g} quantile", _at(end)) for end in ends)
        return metric.given(lower=lower, upper=upper)
    for used in (metric, *(metric.arguments[name] for name in metric.nested)):
        aim = used.arguments.get("quantile")
        if used.identity in ("pinball", "d2_pinball") and not (is_number(aim) and aim == 0.5):
            raise ValueError(
                f"on quantile rows {metric.name} would read only the median: use "
                "'weighted_interval_score', or `pinball` with one level"
            )
    return metric


def averages_over_levels(metric: Definition) -> bool:
    """Whether a metric of quantile rows, stored or not, depends on which levels a model gives."""
    return metric.kind == "forecast_loss" and _AT_ONE_LEVEL not in metric.options["loss"]


def forecasts(request: LogRequest, picks: Mapping[str, Pick]) -> LogRequest:
    """The request with a row for each forecast and model. `picks` are by their slot."""
    rows = request.rows.with_columns(tidy(_LEVEL))
    # A row without a level, such as a hub's point forecast, is no quantile.
    rows = rows.with_columns(
        pl.when(_LEVEL.is_not_null()).then(_VALUE), pl.when(_VALUE.is_not_null()).then(_LEVEL)
    )
    constants = [name for name in rows.collect_schema() if name not in (QUANTILE, PREDICTED)]
    faults = {
        "repeated": _LEVEL.n_unique() - (_LEVEL.null_count() > 0) < _LEVEL.count(),
        "outside": ~_LEVEL.is_between(0, 1).all(),
    }
    if any(pick.needs_pairs for pick in picks.values()):
        faults[_UNPAIRED] = (_LEVEL - 0.5).sum().abs() + (_LEVEL - 0.5).pow(3).sum().abs() > 1e-9
    values = {slot: pick.aggregate for slot, pick in picks.items()} | {PREDICTED: _at(0.5)}
    own = request.own
    if any(averages_over_levels(score.metric) for score in request.scores):
        values[LEVELS] = _signature_of_levels()
        own = (*own, LEVELS)
    table = collect(rows.group_by(constants).agg(**values, **faults))
    _check(request, table, picks)
    return replace(
        request,
        rows=table.drop(*faults).lazy(),
        roles=replace(request.roles, quantile=None),
        own=own,
        origin=Origin(is_repeatable=True, rows_in_memory=table.height),
        by_level=replace(request, rows=rows, own=tuple(s for s in request.own if s not in picks)),
    )


def _signature_of_levels() -> pl.Expr:
    """A hash of the set of a forecast's levels, or null if it has none."""
    millionths = (_LEVEL * 10**DECIMALS).round().cast(pl.UInt64, strict=False)
    top_bits = scrambled(millionths) // word(2**20)  # so that the sum cannot overflow
    return top_bits.sum().replace(0, None)


def unlike_levels(request: Request) -> str:
    """Words for the cases in which the models of a wide request average over different levels."""
    if LEVELS not in request.own or request.models_per_row == 1:
        return ""
    levels = pl.col(request.columns_of([LEVELS]))
    differs = (pl.min_horizontal(levels) != pl.max_horizontal(levels)).fill_null(False)
    count, total = collect(request.rows.select(differs=differs.sum(), total=pl.len())).row(0)
    return as_sentence(not_comparable(count, total)) if count else ""


def not_comparable(count: int, total: int) -> str:
    """Words for a number of cases in which models give different levels."""
    return (
        f"the models give different quantile levels in {count:,} of {total:,} cases, so their "
        "scores are not comparable there: keep only the levels that all of them give"
    )


def _check(request: Request, table: pl.DataFrame, picks: Mapping[str, Pick]) -> None:
    identity = [MODEL, *request.roles.row]
    cure = "drop the repeats, or add to `row` the columns that tell forecasts apart"
    faults = {
        "has a level outside 0 to 1: levels are fractions, such as 0.9": pl.col("outside"),
        f"has a level more than once: {cure}": pl.col("repeated"),
    }
    if _UNPAIRED in table.columns:
        faults["has levels that do not pair up about 0.5, as `part` needs"] = pl.col(_UNPAIRED)
    for score in request.scores:
        if (lower := score.slots.get(("lower",), "")) in picks:
            words = f"has quantiles that cross, which {score.name} cannot score: sort its values"
            faults[words] = pl.col(lower).fill_nan(None) > pl.col(score.slots["upper",]).fill_nan(
                None
            )
    if table.select(pl.struct(identity).hash().n_unique()).item() < table.height:
        for name in set(request.sources) & set(table.columns) - {*identity, PREDICTED, *picks}:
            words = f"has more than one {request.sources[name].name!r} among its levels"
            faults[words] = pl.col(name).n_unique().over(identity) > 1
    for words, is_faulty in faults.items():
        if (found := table.filter(is_faulty)).height:
            raise ValueError(
                f"the forecast of {found[MODEL][0]!r} for {request.case(found)} {words}. In all, "
                f"{found.n_unique(identity):,} of {table.n_unique(identity):,} forecasts do."
            )
