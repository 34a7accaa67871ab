"""The text of `monitor`'s warnings: an abnormal reference, and models without predictions."""

from collections.abc import Iterator, Sequence

import polars as pl

from .._core.warning import count_noun
from .._results.layout import LEVEL, MODEL
from .._scans.windows import Windows
from .chart import IS_THRESHOLD_TOO_WIDE, MAX_THRESHOLD_RATIO
from .series import PERIOD, SERIES, SeriesKeys

_MAX_LISTED = 3


def outlier_periods_warning(left_out: pl.DataFrame, keys: SeriesKeys, windows: Windows) -> str:
    """Return a warning that lists the outlier periods left out of the reference, or "" if none."""
    if left_out.is_empty():
        return ""
    period = windows.label(pl.col(PERIOD))
    series = left_out.group_by(SERIES).agg(pl.first(*keys.series), periods=period)

    def describe_each(rows: pl.DataFrame) -> Iterator[str]:
        """Yield text such as "periods 3, 4 for region='north'" for each series."""
        for name, periods in zip(_series_names(rows, keys), rows["periods"], strict=True):
            shown = periods if len(periods) <= _MAX_LISTED else [periods[0], "...", periods[-1]]
            noun = "period" if len(periods) == 1 else "periods"
            yield f"{noun} {', '.join(map(str, shown))} for {name}"

    listed = _format_list(list(describe_each(_first_series(series, keys))), series.height)
    return f"Outliers are left out of the reference: {listed}."


def wide_threshold_warning(table: pl.DataFrame, keys: SeriesKeys) -> str:
    """Return a warning that lists the series whose threshold is too wide to use, or "" if none."""
    series = table.filter(IS_THRESHOLD_TOO_WIDE).unique(SERIES)
    if series.is_empty():
        return ""
    listed = _format_list(_series_names(_first_series(series, keys), keys), series.height)
    return (
        f"The reference varies so much that the threshold is too wide to be useful for: {listed}. "
        f"It is over {MAX_THRESHOLD_RATIO} times the usual error, or outside the metric's range. "
        "Use a longer or steadier reference, longer periods or larger segments."
    )


def no_predictions_warning(models: Sequence[str]) -> str:
    """Return a warning that these models made no prediction at all, or "" if there are none."""
    if not models:
        return ""
    listed = _format_list([*map(repr, models[:_MAX_LISTED])], len(models))
    return f"There is no prediction at all from {listed}."


def _first_series(series: pl.DataFrame, keys: SeriesKeys) -> pl.DataFrame:
    """Return the first `_MAX_LISTED` rows: overall series first, then by segment and model."""
    return series.sort(LEVEL, *keys.segment, MODEL).head(_MAX_LISTED)


def _series_names(series: pl.DataFrame, keys: SeriesKeys) -> list[str]:
    """Return a name for each row's series, such as "region='north' of 'v2'" or "all rows"."""
    layout = keys.layout
    names = []
    for row in series.iter_rows(named=True):
        key_pairs = list(zip(layout.key_names, keys.segment, strict=False))[: row[LEVEL]]
        where = ", ".join(f"{name}={row[key]!r}" for name, key in key_pairs) or "all rows"
        model = f" of {row[MODEL]!r}" if layout.has_model_column and row[MODEL] else ""
        names.append(where + model)
    return names


def _format_list(items: Sequence[str], total: int) -> str:
    """Join the items with "; ", ending in "and 2 others" if `total` is 2 more than are given."""
    more = [f"and {count_noun(total - len(items), 'other')}"] if total > len(items) else []
    return "; ".join([*items, *more])
