"""Places periods on a signal's chart.

A period's `Z` is its distance from the usual level towards the bad side, in standard deviations.
"""

import polars as pl

from .._results.layout import MODEL
from .measure import STRETCH, Signal
from .panels import WHOLE_SOURCE
from .reference import Fit, with_limits
from .scales import READING, SIZE
from .series import CASES, IS_WHOLE, PERIOD, PHASE, SOURCE, WHOLE, count_in_run

_ROUNDING = 1e-6  # in standard deviations
_MIN_RAISED_SHARE = 0.25
_SD = pl.col("sd")
_CENTRE = pl.col("centre")
_OWN_USUAL = pl.col("own_usual")
_LEVEL = pl.col("level")  # the centre, moved with the whole if that is towards the bad side

Z = pl.col("z")
SINGLE_LIMIT = pl.col("single_limit")
MEAN_LIMIT = pl.col("mean_limit")
LEAST = pl.col("least")  # the `Z` beyond which a change matters
MATTERS = Z > LEAST + _ROUNDING
RAISED_Z = MEAN_LIMIT / 2  # enough to be part of a lasting shift
IS_RAISED = MATTERS & (Z > RAISED_Z)
WHOLE_MOVES = pl.col("whole_moves")  # it has an alert, or the signal is a count of rows
FAILURE_RUN = pl.col("failure_run")  # for how many periods it has been a total failure


class Placement:
    """The usual levels and the limits of one signal, at the false alarm rate `alpha`."""

    def __init__(self, signal: Signal, fit: Fit, alpha: float) -> None:
        self.signal = signal
        self.fit = fit
        self._scale = signal.measure.scale
        series = fit.series
        if signal.measure.borrows_whole and not series["is_whole"].all():
            lent = series.filter(IS_WHOLE).with_columns(_lent(pl.col(SOURCE)), is_whole=False)
            series = pl.concat([series, lent])
        self.series = series
        self._limits = with_limits(series, alpha).drop(WHOLE, "is_whole", MODEL)

    def place(self, periods: pl.LazyFrame) -> pl.LazyFrame:
        """Return the periods that have a reading and a reference, with this file's columns."""
        table = self._with_usual_level(periods).with_columns(whole_moves=False)
        return self._with_z(table, moved=_CENTRE, gain=pl.lit(1.0))

    def place_moved(self, segments: pl.LazyFrame, wholes: pl.DataFrame) -> pl.LazyFrame:
        """Return `place`, but with segments moved as their whole has, in the periods of `wholes`.

        A count of rows moves as the other segments' has. Any other reading moves only if enough of
        the other segments' cases are among the whole's `raised_cases`. So none excuses itself.
        """
        if wholes.is_empty():
            return self.place(segments)
        measure = self.signal.measure
        moves = self._with_usual_level(wholes.lazy()).filter(READING.is_finite())
        table = self._with_usual_level(segments).join(
            moves.with_columns(gain=measure.gain, scaled=self._scale.forward(READING)).rename(
                _of_whole
            ),
            left_on=[WHOLE, PERIOD],
            right_on=[_of_whole(WHOLE), _of_whole(PERIOD)],
            how="left",
            maintain_order="left",
        )

        def whole(name: str) -> pl.Expr:
            return pl.col(_of_whole(name))

        if measure.counts_rows:
            others = (whole("reading") - READING).clip(0.0)
            gain = (others / (whole("own_usual") - _OWN_USUAL).clip(1.0)).sqrt()
            moved = gain * _CENTRE
        else:
            other_cases = whole("cases") - CASES
            is_shared = whole("raised_cases") - CASES >= _MIN_RAISED_SHARE * other_cases
            gain = pl.when(is_shared).then(whole("gain"))
            moved = whole("scaled") + gain * (_CENTRE - whole("centre"))
        table = table.with_columns(whole_moves=whole("reading").is_not_null())
        return self._with_z(table, moved.fill_null(_CENTRE), gain.fill_null(1.0))

    def z_of(self, reading: pl.Expr) -> pl.Expr:
        """Return the `Z` that a reading would have in each placed period."""
        return self.signal.side * (self._scale.forward(reading) - _LEVEL) / _SD

    def reading_at(self, z: pl.Expr) -> pl.Expr:
        """Return the reading that would have this `Z` in each placed period."""
        return self._scale.inverse(_LEVEL + self.signal.side * z * _SD)

    def discount_of(self, reading: pl.Expr) -> pl.Expr:
        """Return the measure's discount, or 1 where that would make the reading look worse."""
        return pl.when(self.signal.side * reading > 0).then("discount").otherwise(1.0)

    @property
    def unmoved_z(self) -> pl.Expr:
        """Each placed period's `Z`, if it were neither moved with the whole nor discounted."""
        return self.signal.side * (self._scale.forward(READING) - _CENTRE) / pl.col("own_sd")

    def _with_usual_level(self, periods: pl.LazyFrame) -> pl.LazyFrame:
        measure = self.signal.measure
        table = periods.with_columns(reading=measure.reading, size=measure.size)
        table = table.filter(READING.is_not_nan(), SIZE > 0)
        if measure.borrows_whole and WHOLE_SOURCE in periods.collect_schema():
            source, whole = pl.col(SOURCE), pl.col(WHOLE_SOURCE)
            known = self._limits[SOURCE].implode()
            choices = (pl.when(s.is_in(known)).then(s) for s in (source, _lent(whole), whole))
            table = table.with_columns(pl.coalesce(choices))
        table = table.join(self._limits.lazy(), SOURCE, maintain_order="left")
        if self.fit.phases.height:
            phases = self.fit.phases.lazy()
            table = table.join(phases, [SOURCE, PHASE], "left", maintain_order="left")
            table = table.with_columns(centre=pl.coalesce("phase_centre", _CENTRE))
        # A period with fewer rows varies more.
        widening = (pl.col("usual_size") / SIZE).clip(1).sqrt()
        return table.with_columns(own_sd=_SD * widening, own_usual=self._scale.inverse(_CENTRE))

    def _with_z(self, table: pl.LazyFrame, moved: pl.Expr, gain: pl.Expr) -> pl.LazyFrame:
        signal = self.signal
        # A move can excuse a segment, but never accuse one that has stayed where it was.
        level = (
            pl.when((signal.side * (moved - _CENTRE)).fill_nan(0.0) > 0)
            .then(moved)
            .otherwise(_CENTRE)
        )
        table = table.with_columns(
            level=level, stretch=gain.clip(1.0), discount=signal.measure.discount
        )
        table = table.with_columns(usual=self._scale.inverse(_LEVEL), sd=pl.col("own_sd") * STRETCH)
        return table.with_columns(
            z=self.z_of(READING * self.discount_of(READING)),
            least=self.z_of(signal.matters_beyond).clip(0.0),
            failure_run=count_in_run(signal.is_total_failure),
        )


def _lent(source: pl.Expr) -> pl.Expr:
    """Return the number of a whole's reference when it stands for a segment, with its limits."""
    return -source - 1


def _of_whole(name: str) -> str:
    return f"{name} of the whole"
