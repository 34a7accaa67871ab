"""`frame.reg.plot`: each method has a table computed, and hands it to a chart."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import polars as pl

from .._analysis.buckets import Span
from .._analysis.calibration import calibration
from .._analysis.evaluate import evaluate, warn_of_nan
from .._analysis.histograms import histogram
from .._analysis.job import AnyFrame, Columns, Job
from .._analysis.layout import Layout, collect
from .._analysis.rolling import rolling
from .._core.inputs import Column
from .._core.metric import Metric, resolve
from .._core.options import whole
from .extra import require_plot_extra
from .words import label, segment_name

if TYPE_CHECKING:
    from .charts import Chart

_BINS = 60


class Plot:
    """Altair charts of a frame of any length. Arguments are as for the tables."""

    def __init__(self, frame: AnyFrame) -> None:
        require_plot_extra()
        from . import charts

        self._frame, self._charts = frame.lazy(), charts

    def actual_vs_predicted(
        self, actual: Column, predicted: Column, *, weights: Column | None = None
    ) -> Chart:
        """Each dot stands for the rows in its cell of a grid, and is darker for more."""
        job = Job(self._frame, actual, predicted, weights=weights)
        cells = histogram(job, {"x": "predicted", "y": "actual"}, _BINS)
        names = (job.sources[role][0].name for role in ("predicted", "actual"))
        return self._charts.density(cells, "Actual against predicted", *names, diagonal=True)

    def residuals(
        self, actual: Column, predicted: Column, *, weights: Column | None = None
    ) -> Chart:
        """The error, predicted minus actual, against the prediction."""
        job = Job(self._frame, actual, predicted, weights=weights)
        cells = histogram(job, {"x": "predicted", "y": "error"}, _BINS)
        names = job.layout.models[0], "predicted − actual"
        return self._charts.density(cells, "Error against predicted", *names, diagonal=False)

    def error_distribution(
        self, actual: Column, predicted: Column, *, weights: Column | None = None
    ) -> Chart:
        """A histogram of the error, predicted minus actual."""
        cells = histogram(
            Job(self._frame, actual, predicted, weights=weights), {"x": "error"}, _BINS
        )
        return self._charts.distribution(cells, "Distribution of the error", "predicted − actual")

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
        """A metric with its interval in the `top` worst segments. `options` go to `evaluate`."""
        whole(1).check("top", top)
        layout = Job(self._frame, actual, predicted, by=by, metrics=metric).layout
        options |= {"by": by, "metrics": metric, "confidence": confidence}
        table = collect(evaluate(self._frame, actual, predicted, **options))
        warn_of_nan(table, layout.metric_names)
        shown, count = worst_first(table, layout, top)
        note = (
            f"The worst {top} of {count:,} segments. " * (count > top)
            + f"Lines are {100 * confidence:g}% intervals"
        )
        name = label(resolve(metric)._name)
        return self._charts.segments(shown, f"{name} by {', '.join(layout.key_names)}", name, note)

    def over_time(
        self,
        actual: Column,
        predicted: Column,
        *,
        index: str | pl.Expr,
        every: Span,
        period: Span | None = None,
        by: Columns | None = None,
        weights: Column | None = None,
        metric: str | Metric[...] = "mae",
    ) -> Chart:
        """A line for each model and segment, from `rolling`."""
        window: dict[str, Any] = {"index": index, "every": every, "period": period}
        table = collect(
            rolling(
                self._frame, actual, predicted, by=by, weights=weights, metrics=metric, **window
            )
        )
        layout = Job(self._frame, actual, predicted, by=by).layout
        time = table.columns[len(layout.keys)]
        line = segment_name(table, [*layout.key_names, *["model"] * layout.names_models])
        warn_of_nan(table, table.columns[-1:])
        table = table.select("n", time=pl.nth(len(layout.keys)), line=line, value=pl.last())
        name = label(resolve(metric)._name)
        note = f"Every {every}, over " + ("all history" if period is None else f"the last {period}")
        return self._charts.over_time(table, f"{name} over time", time, name, note)

    def calibration(self, actual: Column, predicted: Column, **options: Any) -> Chart:
        """Mean actual against mean prediction, with intervals. `options` go to `calibration`."""
        job = Job(self._frame, actual, predicted, by=options.get("by"))
        table = calibration(self._frame, actual, predicted, **options)
        line = segment_name(table, [*job.layout.key_names, *["model"] * job.layout.names_models])
        table = table.select(*table.columns[-6:], model=line)
        if options.get("feature") is not None:
            return self._charts.gaps(table, "Calibration by feature")
        return self._charts.calibration(table, "Calibration", job.sources["actual"][0].name)


def worst_first(table: pl.DataFrame, layout: Layout, top: int) -> tuple[pl.DataFrame, int]:
    """The `top` worst segments of a table of one metric with intervals, and how many there are.

    They are chosen by the kinder end of the interval, or the smallest would fill the list.
    """
    (metric,) = layout.metrics
    value, lower, upper = (pl.nth(i) for i in (-3, -2, -1))
    badness = {
        "higher": (-upper, -value),
        "zero": (pl.max_horizontal(lower, -upper), value.abs()),
    }.get(metric._traits.better, (lower, value))
    rows = table.select(
        "n",
        segment=segment_name(table, layout.key_names),
        model="model" if layout.names_models else pl.lit(layout.models[0]),
        value=value,
        lower=lower,
        upper=upper,
        surely=badness[0],
        seemingly=badness[1].fill_nan(None),
    )
    segments = rows.group_by("segment", maintain_order=True).agg(pl.max("surely", "seemingly"))
    order: dict[str, Any] = {"descending": True, "nulls_last": True, "maintain_order": True}
    ranks = (
        segments.sort("surely", "seemingly", **order)
        .head(top)
        .select("segment")
        .with_row_index("rank")
    )
    shown = ranks.join(rows.drop("surely", "seemingly"), "segment", maintain_order="left_right")
    return shown, segments.height
