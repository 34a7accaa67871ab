"""The table of signals: all that the monitor watches, and when a change matters."""

import polars as pl

from .._core.definition import Definition
from .._core.direction import Direction
from .._partials.score import MIN_EVENTS
from .measure import STRETCH, USUAL, Cause, Loss, Measure, Signal
from .scales import ARCSINE, LINEAR, LOG, READING, ROOT, SIZE
from .series import BAD, CASES, CASES_OF_LOG, MISSING, PREDICTED, ROWS, SOURCE, VALUE, N
from .usual_data import (
    HAS_FEW_EVENTS,
    HAS_LATE_LABELS,
    IS_FIRST_EVENT,
    LATE_LABEL_DISCOUNT,
    PREDICTED_MEAN,
    PREDICTED_SD,
    USUAL_SPREAD,
)
from .versions import HAS_JUST_STOPPED, IS_REGIONAL, IS_RETIRED

_LOW_ERROR_RATIO = 0.1
_FEW_ROWS = 4  # this many predictions may all be nearly right by chance
_MEAN_SHIFT_IN_SDS = 3
_SD_RATIO = 4
_COUNT_RATIO = 2
_RELATIVE_ROUNDING = 1e-14
_EXPECTED = pl.col("expected")


def signals_for(metric: Definition, margin: float, reference: pl.DataFrame) -> list[Signal]:
    """Return every signal, in the order of their causes."""
    return [
        _missing(),
        _bad_values(metric),
        *_errors(metric, margin, reference),
        *(_predictions() if metric.predicts_a_number else ()),
        *_rows(),
        _labels(),
    ]


def _missing() -> Signal:
    # A summary may not say what its unlabelled rows lack. The reference then takes the most.
    count = pl.when("in_reference").then(pl.max_horizontal(MISSING, ROWS - PREDICTED))
    share = pl.when(~IS_RETIRED).then((count.fill_null(MISSING) / CASES).clip(0.0, 1.0))
    measure = Measure(
        pl.when(HAS_JUST_STOPPED).then(1.0).otherwise(share),
        pl.when(HAS_JUST_STOPPED).then(pl.max_horizontal(CASES, CASES_OF_LOG)).otherwise(CASES),
        ARCSINE,
        borrows_whole=True,
    )
    wording = (
        pl.when(HAS_JUST_STOPPED)
        .then(pl.lit("it has stopped making predictions, while another model goes on"))
        .otherwise(pl.format("a prediction or another input is missing {}", _in_rows()))
    )
    return Signal(Cause.MISSING, measure, 1, USUAL, wording, is_total_failure=READING == 1)


def _bad_values(metric: Definition) -> Signal:
    # A score that is not finite shows a bad value, even if a summary did not count it.
    count = pl.max_horizontal(BAD, (~VALUE.is_finite()).cast(pl.Int64))
    has_no_score = VALUE.is_null() & (N >= MIN_EVENTS) & ~(HAS_LATE_LABELS | HAS_FEW_EVENTS)
    share = pl.when(has_no_score).then(1.0).otherwise((count / CASES).clip(0.0, 1.0))
    measure = Measure(pl.when(~IS_RETIRED).then(share), CASES, ARCSINE, borrows_whole=True)
    text = "values are NaN, infinite or outside the metric's domain"
    wording = (
        pl.when(BAD > 0)
        .then(pl.format(text + " {}", _in_rows()))
        .when("has_score")
        .then(pl.lit(text))
        .otherwise(pl.lit(f"{metric.name} has no value, as when the actual turns constant"))
    )
    return Signal(Cause.BAD_VALUES, measure, 1, USUAL, wording, is_total_failure=READING > 0)


def _errors(metric: Definition, margin: float, reference: pl.DataFrame) -> list[Signal]:
    """Return the signals of the metric's error: its distance from a perfect score."""
    sign = metric.direction.worse_sign or 1
    distance = sign * (VALUE - metric.best)
    # The logarithm of a rounding error would be erratic.
    is_rounding = distance.abs() <= _RELATIVE_ROUNDING * abs(metric.best)
    error = pl.when(is_rounding).then(0.0).otherwise(distance)
    if metric.direction == Direction.ZERO or reference.select((error < 0).any()).item():
        scale = LINEAR
    else:
        scale = ARCSINE if metric.range == (0, 1) else LOG
    power = metric.row_loss.power if metric.row_loss else 1
    measure = Measure(
        pl.when(~(IS_REGIONAL | IS_FIRST_EVENT)).then(error),
        N,
        scale,
        # Where events are few or errors are rare, a period far from the median is normal.
        may_be_outlier=~HAS_FEW_EVENTS & (error.median() != 0).over(SOURCE),
        is_final=~HAS_LATE_LABELS,
        discount=LATE_LABEL_DISCOUNT,
        shown=lambda error: metric.best + sign * error,
    )
    scores = _against_usual(metric.name)
    signals = [
        Signal(
            Cause.ERROR,
            measure,
            side,
            # A bias that changes its sign is no worse until it is as large.
            side * USUAL.abs() * (1 + margin)
            if margin and metric.direction == Direction.ZERO
            else USUAL + side * margin * USUAL.abs(),
            pl.format(
                f"{{}}: too {'high' if side * sign > 0 else 'low'} since {{}}", scores, "since"
            ),
            loss=Loss(pl.col("loss_per_error"), power, 4 if metric.is_squared else 2**power),
        )
        for side in ((1, -1) if metric.direction == Direction.ZERO else (1,))
    ]
    too_good = Signal(
        Cause.LOW_ERROR,
        measure,
        -1,
        _LOW_ERROR_RATIO * USUAL,
        pl.format("{}: the error is far too low, as after a leak or a change of units", scores),
        is_judged=(N > _FEW_ROWS) & ~(HAS_LATE_LABELS | HAS_FEW_EVENTS),
    )
    return signals if scale is LINEAR else [*signals, too_good]


def _predictions() -> list[Signal]:
    count = pl.col("n_predicted")
    is_comparable = ~IS_REGIONAL & PREDICTED_MEAN.is_finite()
    mean = Measure(
        pl.when(is_comparable).then(PREDICTED_MEAN),
        count,
        LINEAR,
        gain=pl.when(USUAL_SPREAD > 0).then(PREDICTED_SD / USUAL_SPREAD).otherwise(1.0),
    )
    sd = Measure(pl.when(is_comparable).then(PREDICTED_SD), count - 1, LOG)
    shift = _MEAN_SHIFT_IN_SDS * USUAL_SPREAD * STRETCH
    return [
        Signal(
            Cause.PREDICTIONS, measure, side, bound, _against_usual(name), least_run_of_segment=2
        )
        for side in (1, -1)
        for measure, bound, name in (
            (mean, USUAL + side * shift, "the mean prediction"),
            (sd, USUAL * _SD_RATIO**side, "the standard deviation of the predictions"),
        )
    ]


def _rows() -> list[Signal]:
    measure = Measure(
        pl.when("is_over").then(CASES_OF_LOG.cast(pl.Float64)),
        pl.lit(1),
        ROOT,
        is_of_log=True,
        counts_rows=True,
        may_be_outlier=(CASES_OF_LOG.median() > 0).over(SOURCE),
    )
    length = pl.col("length")
    count_text = _against_usual("the count of rows in a period")
    gap_text = pl.format(
        "it has had no rows for {} period{}, which is longer than usual",
        length,
        pl.when(length > 1).then(pl.lit("s")).otherwise(pl.lit("")),
    )
    too_few = Signal(
        Cause.ROWS,
        measure,
        -1,
        USUAL / _COUNT_RATIO,
        pl.when(VALUE == 0).then(gap_text).otherwise(count_text),
        # A day on which nothing is due neither ends a gap nor adds to it.
        is_judged=(READING > 0) | (USUAL > 0),
        least_run_of_segment=1,
        is_total_failure=READING == 0,
    )
    return [
        too_few,
        Signal(Cause.ROWS, measure, 1, USUAL * _COUNT_RATIO, count_text, least_run_of_segment=1),
    ]


def _labels() -> Signal:
    share = pl.when(pl.col("are_labels_due")).then(pl.col("log_labelled") / CASES_OF_LOG)
    measure = Measure(share, CASES_OF_LOG, ARCSINE, is_of_log=True)
    wording = pl.format("the labels are overdue: there is an actual {}", _in_rows())
    return Signal(Cause.LABELS, measure, -1, USUAL / _COUNT_RATIO, wording)


def _against_usual(name: str) -> pl.Expr:
    """Return text such as "mae is 9, against a usual 5"."""
    return pl.format(
        "{} is {}, against a usual {}", pl.lit(name), _as_text(VALUE), _as_text(_EXPECTED)
    )


def _in_rows() -> pl.Expr:
    """Return a share as text such as "in 5 of 100 rows, against a usual 1%"."""
    count = (VALUE * SIZE).round().cast(pl.Int64)
    return pl.format(
        "in {} of {} rows, against a usual {}%", count, SIZE, _as_text(100 * _EXPECTED, 2)
    )


def _as_text(value: pl.Expr, digits: int = 4) -> pl.Expr:
    """Return numbers as text, rounded to `digits` significant figures, without a final ".0"."""
    return value.round_sig_figs(digits).cast(pl.String).str.strip_suffix(".0")
