"""The sections of the report on where the best model fails."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from .._analysis.calibration import calibration
from .._analysis.concentration import concentration, worst_rows
from .._analysis.decomposition import decompose
from .._analysis.evaluate import evaluate
from .._analysis.job import Job
from .._analysis.layout import collect
from .._analysis.losses import is_mean_loss
from .._analysis.worst_segments import MIN_ROWS, worst_segments
from .._core.inputs import as_expr
from .._core.metric import Metric, resolve
from . import charts
from .page import LISTED, Section, Table
from .plot import Plot, worst_first
from .study import Study
from .words import counted, estimate, label, number, p_value, percent, with_interval

_PARTS = {
    "uncertainty": "Uncertainty: always predicting the mean",
    "discrimination": "− Discrimination: gained by ordering the rows",
    "miscalibration": "+ Miscalibration: lost by predicting the wrong level",
    "score": "= MSE",
}


def faults(study: Study) -> Iterator[Section]:
    if (model := study.best) is None:
        return
    if study.layout.keys:
        yield _segments(study, model)
    if study.features:
        if study.metric._kind != "bias":
            metric = study.metric if is_mean_loss(study.metric) else resolve("mae")
            caveat = (
                "These may be rows that are hard for any model, such as those with large values."
            )
            yield _search(study, model, metric, "weak spot", caveat)
        caveat = "Bias is the mean of predicted minus actual, which a better model could remove."
        yield _search(study, model, resolve("bias"), "biased spot", caveat)
    yield _calibration(study, model)
    yield _largest_misses(study, model)


def _segments(study: Study, model: str) -> Section:
    options: dict[str, Any] = {"by": study.by, "metrics": study.metric}
    frame, actual, predicted = study.about(model)
    table = collect(evaluate(frame, actual, predicted, **options, **study.uncertain))
    shown, count = worst_first(table, Job(frame, actual, predicted, **options).layout, LISTED)
    rows = shown["segment", "n", "value", "lower", "upper"].rows()
    keys, overall = " / ".join(study.layout.key_names), study.ranked[study.metric._name][0]
    badness: Any = {"higher": float.__neg__, "zero": abs}.get(study.metric._traits.better, float)
    finding = f"Of {counted(count, 'segment')} by {keys}, none is clearly worse than the whole."
    for name, _, value, lower, upper in rows:
        if study.is_sure(value, lower, upper, overall, count) and badness(value) > badness(overall):
            score = with_interval(estimate(value, lower, upper), study.level)
            finding = (
                f"Of {counted(count, 'segment')} by {keys}, “{name}” is most clearly worse than "
                f"the whole: {study.name} is {score}."
            )
            break
    explanation = f"The worst {LISTED} of {count:,} segments. " * (count > LISTED) + (
        f"These are for “{model}”, ordered by the kinder end of the interval, since a small "
        "segment often looks extreme by chance. Those without an interval come last."
    )
    cells = [(name, n, *estimate(*value)) for name, n, *value in rows]
    chart = charts.segments(shown, f"{study.name} with {study.level} intervals", study.name, "")
    listing = Table([keys, "Rows", study.name, "Interval"], cells)
    return Section(f"By {keys}", [finding], explanation, [listing], [chart])


def _search(study: Study, model: str, metric: Metric[...], noun: str, caveat: str) -> Section:
    features, name = pl.selectors.by_name(study.features), label(metric._name)
    title = f"{noun.capitalize()}s"
    if study.ranked["n"][0] < 2 * MIN_ROWS:
        return Section(title, [], f"A search needs at least {2 * MIN_ROWS} rows.")
    table = worst_segments(
        *study.about(model), features=features, weights=study.weights, metric=metric
    )
    rows = table.filter(pl.col("p_adjusted") < study.alpha).drop("filter").rows()
    if not rows:
        finding = f"A search of {counted(len(study.features), 'feature')} found no {noun}."
        return Section(title, [finding], finding)
    segment, n, value, rest, _ = rows[0]
    finding = (
        f"The clearest {noun} is {segment}: {name} is {number(value)} on those "
        f"{counted(n, 'row')}, against {number(rest)} elsewhere."
    )
    explanation = (
        f"Where the {name} of “{model}” is worse than on the rest of the rows, strongest evidence "
        f"first. {caveat} The p-values allow for every segment tried"
        + (", but not for clusters, so they are too small." if study.clustered else ".")
    )
    cells = [(*row, p_value(p)) for *row, p in rows]
    return Section(
        title, [finding], explanation, [Table(["Segment", "Rows", name, "Rest", "p"], cells)]
    )


def _calibration(study: Study, model: str) -> Section:
    frame, actual, predicted = study.about(model)
    table = calibration(frame, actual, predicted, **study.uncertain)
    judged = table.drop_nulls()["bin", "mean_predicted", "mean_actual", "lower", "upper"].rows()
    gaps = {
        name: prediction - mean
        for name, prediction, mean, lower, upper in judged
        if study.is_sure(mean, lower, upper, prediction, len(judged))
    }
    findings = ["No range of the predictions is clearly too high or too low on average."] * bool(
        judged
    )
    if gaps:
        name, gap = max(gaps.items(), key=lambda item: abs(item[1]))
        findings = [
            f"Predictions are clearly off on average in {len(gaps)} of "
            f"{counted(len(judged), 'range')}. Where {name} they are {number(abs(gap))} too "
            f"{'high' if gap > 0 else 'low'}."
        ]
    explanation = (
        f"Where “{model}” is calibrated, the mean actual equals the mean prediction and the dots "
        "lie on the dashed line."
    )
    split = decompose(frame, actual, predicted, weights=study.weights)
    parts = Table(
        ["Part of the squared error", "Size"], [(v, split[k][0]) for k, v in _PARTS.items()]
    )
    title = f"Ranges of the prediction, with {study.level} intervals"
    drawn = [
        charts.calibration(table.with_columns(model=pl.lit(model)), title, study.target),
        Plot(frame).actual_vs_predicted(actual, predicted, weights=study.weights),
    ]
    return Section("Calibration", findings, explanation, [parts], drawn)


def _largest_misses(study: Study, model: str) -> Section:
    frame, actual, predicted = study.about(model)
    table = concentration(frame, actual, predicted, weights=study.weights)
    shares = [(f"{100 * worst:g}%", n, *map(percent, parts)) for worst, n, *parts in table.rows()]
    findings = []
    if study.ranked["n"][0] >= 100 and table["squared_share"].is_finite().any():
        _, n, absolute, squared = shares[1]
        findings.append(
            f"The worst 1% of rows ({n:,}) hold {squared} of the squared error and {absolute} of "
            "the absolute error."
        )
    explanation = (
        "When a few rows hold much of the squared error, RMSE lies far above MAE, and those rows "
        "are worth a look. Rows are counted from 0."
    )
    weight = {} if study.weights is None else {"Weight": as_expr(study.weights, "weights")}
    narrow = frame.select(y=as_expr(actual, "actual"), p=predicted, **weight).cast(pl.Float64)
    misses = worst_rows(narrow.with_row_index(), "y", "p", weights=next(iter(weight), None), top=5)
    tables = [
        Table(["Worst", "Rows", "Of absolute error", "Of squared error"], shares),
        Table(["Row", study.target, model, *weight, "Error"], collect(misses).rows()),
    ]
    draws = (Plot(frame).error_distribution, Plot(frame).residuals)
    drawn = [draw(actual, predicted, weights=study.weights) for draw in draws]
    return Section("The largest misses", findings, explanation, tables, drawn)
