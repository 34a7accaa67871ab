"""What `monitor` warns of: a reference that was not normal, and models that never ran."""

from collections.abc import Iterator, Sequence

import polars as pl

from .._core.warning import count_noun
from .._engine.layout import LEVEL, MODEL
from .._engine.windows import Windows
from .control_limits import IS_THRESHOLD_TOO_WIDE, MAX_THRESHOLD_RATIO
from .series import PERIOD, SERIES, SeriesKeys

_LISTED = 3


def outlier_periods_warning(left_out: pl.DataFrame, labels: SeriesKeys, windows: Windows) -> str:
    if left_out.is_empty():
        return ""
    period = windows.label(pl.col(PERIOD))
    series = left_out.group_by(SERIES).agg(pl.first(*labels.series), periods=period)

    def described(rows: pl.DataFrame) -> Iterator[str]:
        for name, periods in zip(_names(rows, labels), rows["periods"], strict=True):
            some = periods if len(periods) <= _LISTED else [periods[0], "...", periods[-1]]
            yield f"{', '.join(map(str, some))} for {name}"

    listed = _listed(list(described(_first(series, labels))), series.height)
    return f"Periods far from the others are left out of the reference: {listed}."


def wide_threshold_warning(table: pl.DataFrame, labels: SeriesKeys) -> str:
    series = table.filter(IS_THRESHOLD_TOO_WIDE).unique(SERIES)
    if series.is_empty():
        return ""
    listed = _listed(_names(_first(series, labels), labels), series.height)
    return (
        f"The reference varies so much that the threshold is too far out to be of use, at over "
        f"{MAX_THRESHOLD_RATIO} times the usual error or out of reach, for: {listed}. Use "
        "a longer or "
        "steadier reference, longer periods or larger segments."
    )


def no_predictions_warning(models: Sequence[str]) -> str:
    if not models:
        return ""
    listed = _listed([*map(repr, models[:_LISTED])], len(models))
    return f"There is no prediction at all from {listed}."


def _first(series: pl.DataFrame, labels: SeriesKeys) -> pl.DataFrame:
    return series.sort(LEVEL, *labels.segment, MODEL).head(_LISTED)


def _names(series: pl.DataFrame, labels: SeriesKeys) -> list[str]:
    """Words for each of some series, such as "region='north' of 'v2'"."""
    layout = labels.layout
    names = []
    for row in series.iter_rows(named=True):
        keys = list(zip(layout.key_names, labels.segment, strict=False))[: row[LEVEL]]
        where = ", ".join(f"{name}={row[key]!r}" for name, key in keys) or "all rows"
        names.append(where + f" of {row[MODEL]!r}" * bool(layout.has_model_column and row[MODEL]))
    return names


def _listed(first: Sequence[str], total: int) -> str:
    more = [f"and {count_noun(total - len(first), 'other')}"] * (total > len(first))
    return "; ".join([*first, *more])
