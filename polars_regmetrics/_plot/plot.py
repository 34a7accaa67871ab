"""`frame.reg.plot`: each method computes a table and draws it as a chart."""

from __future__ import annotations

from typing import Any

import polars as pl

from .._core.call_hints import suggest_keywords
from .._core.engines import collect
from .._core.inputs import Column
from .._core.lazy import Chart
from .._core.metric import Metric, resolve
from .._core.options import whole_number_rule
from .._diagnosis.calibration import COLUMNS as CALIBRATION_COLUMNS
from .._diagnosis.calibration import calibration
from .._diagnosis.lift import lift
from .._diagnosis.lorenz import lorenz
from .._diagnosis.reliability import COLUMNS as COVERAGE_COLUMNS
from .._diagnosis.reliability import coverage_by_level, pit_histogram
from .._diagnosis.segment_ranking import (
    direction_of_harm,
    pick_worst_segments,
    worst_segments_title,
)
from .._monitoring.monitor import monitor
from .._partials.score import ACTUAL
from .._requests.frames import AnyFrame, open_frame
from .._requests.request import Request
from .._requests.resolution import Columns, draft_for, request_for
from .._results.bad_scores import Explain, warn_of_nan
from .._scans.buckets import Span
from .._scans.causes import explain_by_rows
from .._scans.rescans import assert_same_rows
from .._scans.windows import require_period_argument
from .._summaries.explain_change import explain_change
from .._tables.evaluate import evaluate
from .._tables.rank import rank
from .._tables.rolling import rolling
from . import charts, residual_charts
from .dependencies import require_plot_extra
from .formatting import metric_label, segment_names

_BINS = 60


def plot(frame: AnyFrame) -> Plot:
    """Return an object whose methods draw Altair charts of a frame.

    This is the same as `frame.reg.plot`, in a form that type checkers understand. It needs the
    `plot` extra.

    Parameters
    ----------
    frame
        As for `evaluate`, of any length.

    Examples
    --------
    >>> houses = pl.read_csv("examples/ames.csv")
    >>> rm.plot(houses).residuals("price", "boosting")
    alt.LayerChart(...)
    """
    return Plot(frame)


class Plot:
    """Altair charts. Polars aggregates first, so a chart is small however long the frame."""

    def __init__(self, frame: AnyFrame) -> None:
        require_plot_extra()
        self._frame = open_frame(frame)

    @suggest_keywords
    def actual_vs_predicted(
        self, actual: Column, predicted: Column, *, weights: Column | None = None, log: bool = False
    ) -> Chart:
        """Plot the actual against the prediction.

        The rows are binned on a grid, and each dot represents the rows in one grid cell.

        Parameters
        ----------
        log
            Use logarithmic axes. The chart counts the rows that are not above 0, and so not drawn.
        actual, predicted, weights
            As for `evaluate`, with one model.

        Examples
        --------
        >>> pl.read_csv("examples/ames.csv").reg.plot.actual_vs_predicted("price", "boosting")
        alt.LayerChart(...)
        """
        request = self._one_model_request(actual, predicted, weights)
        return residual_charts.actual_vs_predicted(request, _BINS, log=log)

    @suggest_keywords
    def residuals(
        self,
        actual: Column,
        predicted: Column,
        *,
        weights: Column | None = None,
        feature: str | pl.Expr | None = None,
        log: bool = False,
    ) -> Chart:
        """Plot the error (prediction minus actual) against the prediction, or a feature.

        Parameters
        ----------
        feature
            A column or an expression of numbers, times or categories. Categories beyond the 30 most
            common are drawn as one.
        log
            Plot the prediction over the actual, and put it and any numbers on logarithmic axes.
            The chart counts the rows that are not above 0, and so not drawn.
        actual, predicted, weights
            As for `evaluate`, with one model.

        Examples
        --------
        >>> pl.read_csv("examples/ames.csv").reg.plot.residuals("price", "boosting")
        alt.LayerChart(...)
        """
        request = self._one_model_request(actual, predicted, weights, feature)
        return residual_charts.residuals(request, _BINS, log=log)

    @suggest_keywords
    def error_distribution(
        self, actual: Column, predicted: Column, *, weights: Column | None = None
    ) -> Chart:
        """Plot a histogram of the error (prediction minus actual).

        Parameters
        ----------
        actual, predicted, weights
            As for `evaluate`, with one model.

        Examples
        --------
        >>> pl.read_csv("examples/ames.csv").reg.plot.error_distribution("price", "boosting")
        alt.LayerChart(...)
        """
        request = self._one_model_request(actual, predicted, weights)
        return residual_charts.error_distribution(request, _BINS)

    def segments(
        self,
        actual: Column,
        predicted: Column,
        *,
        by: Columns,
        metric: str | Metric[...] = "mae",
        top: int = 30,
        confidence: float = 0.95,
        **options: Any,
    ) -> Chart:
        """Plot a metric and its confidence interval for the worst segments, worst first.

        Parameters
        ----------
        metric
            One metric.
        top
            The number of segments to show. They are chosen by the better end of their intervals,
            because otherwise the smallest and noisiest segments would fill the chart.
        actual, predicted, by, confidence, **options
            As for `evaluate`.

        Examples
        --------
        >>> pl.read_csv("examples/ames.csv").reg.plot.segments("price", "boosting", by="building")
        alt.LayerChart(...)
        """
        whole_number_rule(1).check("top", top)
        definition = resolve(metric)
        layout = self._unchecked_request(actual, predicted, by, metric).layout
        # Lazily, so without a warning: the chart itself shows which segments have no interval.
        options |= {"by": by, "metrics": metric, "confidence": confidence}
        query = evaluate(self._frame.lazy(), actual, predicted, **options)
        explain = self._explain_nan(actual, predicted, options.get("weights"), metric)
        table = warn_of_nan(collect(query), [definition.name], explain)
        rows = table.select(
            "n",
            segment=segment_names(table, layout.key_names),
            model="model" if layout.has_model_column else pl.lit(""),
            value=table[definition.name],
            lower=table[f"{definition.name}_lower"],
            upper=table[f"{definition.name}_upper"],
        )
        count = rows["segment"].n_unique()
        name = metric_label(definition.name)
        note = f"Lines are {100 * confidence:g}% intervals"
        note = f"{worst_segments_title(top, count)}. {note}" if count > top else note
        return charts.dot_plot(
            pick_worst_segments(rows, direction_of_harm(definition), top),
            f"{name} by {', '.join(layout.key_names)}",
            name,
            note,
        )

    @suggest_keywords
    @require_period_argument
    def over_time(
        self,
        actual: Column,
        predicted: Column,
        *,
        index: str | pl.Expr,
        every: Span,
        period: Span | None,
        by: Columns | None = None,
        weights: Column | None = None,
        metric: str | Metric[...] = "mae",
    ) -> Chart:
        """Plot a metric over time, with a line for each model and segment.

        Parameters
        ----------
        metric
            One metric that merges (see `catalog`).
        actual, predicted, index, every, period, by, weights
            As for `rolling`.

        Examples
        --------
        >>> houses = pl.read_csv("examples/ames.csv", try_parse_dates=True)
        >>> houses.reg.plot.over_time("price", "boosting", index="sold", every="1q", period="1y")
        alt.LayerChart(...)
        """
        window: dict[str, Any] = {"index": index, "every": every, "period": period}
        columns: dict[str, Any] = {"by": by, "weights": weights, "metrics": metric}
        table = collect(rolling(self._frame.lazy(), actual, predicted, **columns, **window))
        request = self._unchecked_request(actual, predicted, by, metric)
        time = table.columns[len(request.keys)]
        name = metric_label(resolve(metric).name)
        warn_of_nan(
            table, request.metric_names, self._explain_nan(actual, predicted, weights, metric)
        )
        table = table.select(
            "n", time=pl.nth(len(request.keys)), line=_line_names(table, request), value=pl.last()
        )
        note = f"Every {every}, over " + ("all history" if period is None else f"the last {period}")
        return charts.over_time(table, f"{name} over time", time, name, note)

    def monitor(self, actual: Column, predicted: Column, *, top: int = 6, **options: Any) -> Chart:
        """Plot a metric in each period after the reference, with its threshold and alerts.

        Parameters
        ----------
        top
            The number of lines to draw. Each model's overall line comes first, and then the
            segments with the most alerts.
        actual, predicted, **options
            As for `monitor`.

        Examples
        --------
        >>> df = pl.DataFrame({"day": range(8), "y": 0, "pred": [5, 6, 4, 5, 6, 4, 5, 50]})
        >>> df.reg.plot.monitor("y", "pred", index="day", every=1, reference=(0, 6))
        alt.LayerChart(...)
        """
        whole_number_rule(1).check("top", top)
        metric = options.get("metric", "rmse")
        request = self._unchecked_request(actual, predicted, options.get("by"), metric)
        table = monitor(self._frame, actual, predicted, **options)
        name = metric_label(resolve(metric).name)
        time = table.columns[len(request.keys)]
        overall_name = (
            pl.format("all rows, {}", "model")
            if request.layout.has_model_column
            else pl.lit("all rows")
        )
        line = pl.when(level=0).then(overall_name).otherwise(_line_names(table, request))
        table = table.select(
            "level", "n", "value", "threshold", "status", time=pl.nth(len(request.keys)), line=line
        )
        return charts.monitor(table, f"{name} against its reference", time, name, top)

    def calibration(self, actual: Column, predicted: Column, **options: Any) -> Chart:
        """Plot each bin's mean actual, with its interval, against its mean prediction.

        With `feature=`, plot the mean prediction minus the mean actual in each bin of that feature.

        Parameters
        ----------
        actual, predicted, **options
            As for `calibration`.

        Examples
        --------
        >>> pl.read_csv("examples/ames.csv").reg.plot.calibration("price", ["linear", "boosting"])
        alt.LayerChart(...)
        """
        request = self._unchecked_request(actual, predicted, options.get("by"))
        table = calibration(self._frame, actual, predicted, **options)
        table = table.select(*CALIBRATION_COLUMNS, model=_line_names(table, request))
        if options.get("feature") is not None:
            return charts.calibration_by_feature(table, "Calibration by feature")
        return charts.calibration(table, "Calibration", request.sources[ACTUAL].label)

    def lift(self, actual: Column, predicted: Column, **options: Any) -> Chart:
        """Plot a lift chart: the mean actual and the mean prediction in bins of equal weight.

        With `baseline=`, it is a double lift chart.

        Parameters
        ----------
        actual, predicted, **options
            As for `lift`.

        Examples
        --------
        >>> pl.read_csv("examples/ames.csv").reg.plot.lift("price", "boosting", baseline="linear")
        alt.LayerChart(...)
        """
        request = self._unchecked_request(actual, predicted, options.get("by"))
        table = lift(self._frame, actual, predicted, **options)
        table = table.select(
            *table.columns[table.get_column_index("bin") :], model=_line_names(table, request)
        )
        title, binned_by = (
            ("Lift", "prediction")
            if options.get("baseline") is None
            else ("Double lift", "prediction / baseline")
        )
        return charts.lift(table, title, binned_by, request.sources[ACTUAL].label)

    @suggest_keywords
    def lorenz(self, actual: Column, predicted: Column, *, weights: Column | None = None) -> Chart:
        """Plot each model's Lorenz curve, which shows how well it orders the rows.

        The rows are sorted from the lowest prediction to the highest, and the curve is the
        cumulative share of the actual against the cumulative share of the weight. A further curve
        shows the perfect order, in which the first model's rows are sorted by the actual. A model's
        `gini` is the area between its curve and the diagonal, divided by that area for the perfect
        order.

        Parameters
        ----------
        actual, predicted, weights
            As for `evaluate`. The actual must not be negative.

        Examples
        --------
        >>> pl.read_csv("examples/ames.csv").reg.plot.lorenz("price", ["linear", "boosting"])
        alt.LayerChart(...)
        """
        request = request_for(self._frame, actual, predicted, weights=weights, skipped="ignore")
        models = list(request.each_model())
        with assert_same_rows(request):
            curves = [lorenz(model).with_columns(line=pl.lit(model.model)) for model in models]
            perfect = lorenz(models[0], ACTUAL).with_columns(line=pl.lit("perfect order"))
        return charts.lorenz(pl.concat([*curves, perfect]), request.sources[ACTUAL].label)

    def ranks(self, actual: Column, predicted: Column, **options: Any) -> Chart:
        """Plot the leaderboard: each model's score or, with `per`, its mean rank with bounds.

        Parameters
        ----------
        actual, predicted, **options
            As for `rank`.

        Examples
        --------
        >>> houses = pl.read_csv("examples/ames.csv")
        >>> houses.reg.plot.ranks("price", ["linear", "forest", "boosting"], per="neighborhood")
        alt.LayerChart(...)
        """
        leaderboard = rank(self._frame, actual, predicted, **options)
        names = leaderboard.columns[: leaderboard.get_column_index("model") + 1]
        leaderboard = leaderboard.select(
            *leaderboard.columns[len(names) :], model=segment_names(leaderboard, names)
        )
        return charts.ranks(leaderboard, metric_label(resolve(options.get("metric", "rmse")).name))

    def change(
        self, after: AnyFrame, actual: Column, predicted: Column, *, top: int = 12, **options: Any
    ) -> Chart:
        """Plot each segment's contribution to the change in a metric from this frame to `after`.

        Parameters
        ----------
        top
            The number of segments to draw. The contributions of the others are added together.
        after, actual, predicted, **options
            As for `explain_change`.

        Examples
        --------
        >>> houses = pl.read_csv("examples/ames.csv")
        >>> houses[:1500].reg.plot.change(houses[1500:], "price", "boosting", by="building")
        alt.LayerChart(...)
        """
        whole_number_rule(1).check("top", top)
        metric = options.get("metric", "rmse")
        request = self._unchecked_request(actual, predicted, options.get("by"), metric)
        table = explain_change(self._frame, after, actual, predicted, **options).filter(
            level=len(request.keys)
        )
        table = table.select("mix", "within", segment=_line_names(table, request))
        return charts.change_by_segment(table, metric_label(resolve(metric).name), top)

    @suggest_keywords
    def pit(
        self, actual: Column, samples: Column, *, weights: Column | None = None, bins: int = 10
    ) -> Chart:
        """Plot a PIT histogram, which shows where the actuals fall among their samples.

        PIT is the probability integral transform. The histogram is flat if the forecasts are
        calibrated.

        Parameters
        ----------
        samples
            One model's samples, as a List or Array column.
        bins
            The number of bars.
        actual, weights
            As for `evaluate`.

        Examples
        --------
        >>> pl.DataFrame({"y": [3, 9], "draws": [[1, 2, 4], [5, 6]]}).reg.plot.pit("y", "draws")
        alt.LayerChart(...)
        """
        whole_number_rule(1, 100).check("bins", bins)
        request = request_for(self._frame, actual, samples, weights=weights, metrics="crps")
        table = pit_histogram(request.require_one_model("this chart"), bins)
        return charts.pit(warn_of_nan(table, ["share"], explain_by_rows(request)))

    def coverage_by_level(self, actual: Column, predicted: Column, **options: Any) -> Chart:
        """Plot the fraction of actuals at or below each predicted quantile, against its level.

        Parameters
        ----------
        actual, predicted, **options
            As for `coverage_by_level`.

        Examples
        --------
        >>> draws = pl.DataFrame({"y": range(20), "draws": [[3, 9, 14]] * 20})
        >>> draws.reg.plot.coverage_by_level("y", "draws", quantiles=[0.25, 0.5, 0.75])
        alt.LayerChart(...)
        """
        table = coverage_by_level(self._frame, actual, predicted, **options)
        line = segment_names(table, table.drop(COVERAGE_COLUMNS).columns)
        return charts.coverage(table.select(*COVERAGE_COLUMNS, line=line))

    def _unchecked_request(
        self, actual: Column, predicted: Column, by: Columns | None, metric: Any = ()
    ) -> Request:
        """Return a request resolved from the schema alone, to supply a chart's keys and labels.

        No rows are read or checked here. The function that computes the chart's table does that.
        """
        return draft_for(self._frame, actual, predicted, by=by, metrics=metric).unchecked

    def _explain_nan(
        self, actual: Column, predicted: Column, weights: Column | None, metric: Any
    ) -> Explain:
        """Return a function that says why a lazy table has NaN. Only a call of it reads rows."""
        draft = draft_for(self._frame, actual, predicted, weights=weights, metrics=metric)
        return lambda columns: explain_by_rows(draft.request())(columns)

    def _one_model_request(
        self, actual: Column, predicted: Column, weights: Column | None, feature: Any = None
    ) -> Request:
        """Return the checked request for one model. Raise ValueError unless there is just one."""
        request = request_for(self._frame, actual, predicted, weights=weights, feature=feature)
        return request.require_one_model("this chart")


def _line_names(table: pl.DataFrame, request: Request) -> pl.Series:
    """Return a display name for each row of a result, from its segment keys and any model."""
    keys = request.layout.key_names
    return segment_names(table, [*keys, "model"] if request.layout.has_model_column else keys)
