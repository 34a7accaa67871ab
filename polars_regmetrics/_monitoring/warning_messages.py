"""The text of `monitor`'s warnings: an abnormal reference, and what could not be watched."""

from collections.abc import Iterator, Mapping, Sequence

import polars as pl

from .._core.warning import count_noun
from .._partials.counted_causes import explain_by_counts
from .._results.bad_scores import warn_of_nan
from .._results.caveats import warn_if_any
from .._results.layout import LEVEL, MODEL
from .._scans.windows import Windows
from .history import History
from .reference_quality import IS_THRESHOLD_TOO_WIDE, MAX_THRESHOLD_RATIO, quality_of_reference
from .series import PERIOD, PREDICTED, SERIES, SOURCE, SeriesKeys
from .usual_data import PREDICTED_MEAN

_MAX_LISTED = 3


def warn_of_history(history: History, input_names: Mapping[str, str]) -> None:
    """Issue the warnings of `monitor` and `incidents`."""
    warn_if_any(
        _outlier_periods(history.left_out, history.keys, history.settings.calendar.windows),
        _wide_thresholds(history),
        _no_predictions(history.models_without_predictions),
        _unknown_predictions(history),
    )
    warn_of_nan(history.models.later, ["value"], explain_by_counts(input_names, history.cells))


def _outlier_periods(left_out: pl.DataFrame, keys: SeriesKeys, windows: Windows) -> str:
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


def _wide_thresholds(history: History) -> str:
    keys = history.keys
    too_wide = quality_of_reference(history).filter(IS_THRESHOLD_TOO_WIDE)
    later = history.models.later[*keys.series, SERIES, SOURCE]
    series = later.filter(pl.col(SERIES).is_first_distinct()).join(too_wide, SOURCE, "semi")
    if series.is_empty():
        return ""
    listed = _format_list(_series_names(_first_series(series, keys), keys), series.height)
    return (
        f"The reference varies so much that the threshold is too wide to be useful for: {listed}. "
        f"It is over {MAX_THRESHOLD_RATIO} times the usual error, or outside the metric's range. "
        "Use a longer or steadier reference, longer periods or larger segments."
    )


def _unknown_predictions(history: History) -> str:
    is_unknown = (PREDICTED > 0) & PREDICTED_MEAN.is_null()
    count = sum(periods.filter(is_unknown)[PERIOD].n_unique() for periods in history.models)
    if not (count and history.settings.metric.predicts_a_number):
        return ""
    return (
        f"The summary does not hold the mean and spread of the predictions in "
        f"{count_noun(count, 'period')}, so those are not watched there, and give no reference. "
        "Summarize their rows again."
    )


def _no_predictions(models: Sequence[str]) -> str:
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
