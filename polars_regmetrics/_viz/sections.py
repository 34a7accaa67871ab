"""The sections of the report: each has its tables computed, and puts their findings in words."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl
import vl_convert

from .._analysis.audit import audit
from .._analysis.calibration import calibration
from .._analysis.compare import compare
from .._analysis.concentration import concentration, worst_rows
from .._analysis.decomposition import decompose
from .._analysis.evaluate import evaluate
from .._analysis.job import Job
from .._analysis.layout import collect
from .._analysis.losses import is_mean_loss
from .._analysis.resampling import MIN_DRAWS
from .._analysis.worst_segments import MIN_ROWS, worst_segments
from .._core.inputs import as_expr
from .._core.metric import resolve
from . import charts
from .plot import Plot, worst_first
from .study import Study
from .words import counted, estimate, label, number, p_value, percent

_LISTED = 30  # rows of a table that could be long


@dataclass
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str | tuple[str, str]]]  # a pair is a value and its interval
    text_columns: int = 1
    is_wide: bool = False


@dataclass
class Section:
    title: str
    findings: list[str]
    explanation: str
    tables: list[Table] = field(default_factory=list)
    charts: list[str] = field(default_factory=list)
    is_warning: bool = False


def sections(study: Study) -> list[Section]:
    parts = (_segments, _weak_spots, _calibration, _concentration)
    on_the_best = (
        [] if study.best is None else [s for part in parts for s in part(study, study.best)]
    )
    return [_models(study), *on_the_best, _problems(study)]


def _svg(chart: charts.Chart) -> str:
    styled = chart.configure_axis(
        gridColor="#eceef1",
        labelFontSize=11,
        titleFontSize=12,
        titleFontWeight="normal",
        titleLimit=260,
    )
    return vl_convert.vegalite_to_svg(styled.configure_view(stroke=None).to_dict())


def _estimate(row: dict[str, Any], name: str) -> tuple[str, str]:
    return estimate(row[name], row[f"{name}_lower"], row[f"{name}_upper"])


def _in_words(value: tuple[str, str], level: str) -> str:
    return f"{value[0]} ({level} interval {value[1]})" if value[1] else value[0]


def _names(names: Sequence[str]) -> str:
    quoted = [f"“{name}”" for name in names[:4]] + [f"{len(names) - 4} more"] * (len(names) > 4)
    return " and ".join(filter(None, [", ".join(quoted[:-1]), quoted[-1]]))


def _models(study: Study) -> Section:
    metrics = study.layout.metric_names
    rows = [
        [row["model"], f"{row['n']:,}", *(_estimate(row, name) for name in metrics)]
        for row in pl.concat([study.ranked, study.overall])
        .unique("model", keep="first", maintain_order=True)
        .to_dicts()
    ]
    section = Section(
        "Scores",
        [],
        f"Under each score is its {study.level} interval, where the data supports one.",
        [Table(["Model", "Rows", *map(label, metrics)], rows, is_wide=True)],
    )
    if study.best is None:
        section.findings.append(f"No model has a usable {study.name}. See the data problems.")
        return section
    value = _in_words(_estimate(study.ranked.row(0, named=True), study.metric._name), study.level)
    rivals = study.ranked["model"][1:].to_list()
    if not rivals:
        section.findings.append(f"The {study.name} of “{study.best}” is {value}.")
        return section

    frame, actual, best = study.about(study.best)
    others = [study.models[name] for name in rivals]
    table = compare(frame, actual, others, baseline=best, metric=study.metric, **study.uncertain)
    verdicts = {"baseline is better": "worse", "model is better": "better"}
    table = table.with_columns(pl.col("verdict").replace(verdicts))
    finding = f"“{study.best}” has the best {study.name}: {value}."
    for verdict, sentence in [
        (["worse"], " It is better than {} by more than chance would explain."),
        (
            ["cannot tell", "they differ"],
            " The data cannot tell whether it is really better than {}.",
        ),
        (["better"], " But on the rows that both predict, it is worse than {}."),
    ]:
        if names := table.filter(pl.col("verdict").is_in(verdict))["model"].to_list():
            finding += sentence.format(_names(names))
    section.findings.append(finding)
    section.explanation += (
        f" The second table compares each model with “{study.best}” on the rows that both predict."
    )
    differences: list[list[Any]] = [
        [
            row["model"],
            row["verdict"],
            estimate(row["difference"], row["lower"], row["upper"]),
            p_value(row["p_adjusted"]),
        ]
        for row in table.to_dicts()
    ]
    section.tables.append(
        Table(
            ["Model", "Verdict", f"{study.name} difference", "Adjusted p"],
            differences,
            2,
            is_wide=True,
        )
    )
    return section


def _segments(study: Study, model: str) -> Iterator[Section]:
    if not study.layout.keys:
        return
    options: dict[str, Any] = {"by": study.by, "metrics": study.metric}
    frame, actual, predicted = study.about(model)
    table = collect(evaluate(frame, actual, predicted, **options, **study.uncertain))
    shown, count = worst_first(table, Job(frame, actual, predicted, **options).layout, _LISTED)
    keys, rows = " / ".join(study.layout.key_names), shown.to_dicts()
    values = [estimate(row["value"], row["lower"], row["upper"]) for row in rows]
    finding = f"No segment by {keys} has the {MIN_DRAWS} varied rows that an interval needs."
    if rows[0]["lower"] is not None:
        finding = (
            f"Of {counted(count, 'segment')} by {keys}, “{rows[0]['segment']}” most clearly "
            f"does badly: {study.name} is {_in_words(values[0], study.level)}."
        )
    cells: list[list[Any]] = [
        [row["segment"], f"{row['n']:,}", *v] for row, v in zip(rows, values, strict=True)
    ]
    yield Section(
        f"By {keys}",
        [finding],
        f"The worst {_LISTED} of {count:,} segments. "
        * (count > _LISTED)
        + f"These are for “{model}”, ordered by the kinder end of the interval, since a small "
        "segment often looks extreme by chance. Those without an interval come last.",
        [Table([keys, "Rows", study.name, "Interval"], cells)],
        [
            _svg(
                charts.segments(shown, f"{study.name} with {study.level} intervals", study.name, "")
            )
        ],
    )


def _weak_spots(study: Study, model: str) -> Iterator[Section]:
    if not study.features:
        return
    metric = study.metric if is_mean_loss(study.metric) else resolve("mae")
    name = label(metric._name)
    table = worst_segments(
        *study.about(model), features=study.features, weights=study.weights, metric=metric
    )
    rows = table.filter(pl.col("p_adjusted") < study.alpha).to_dicts()
    finding = (
        f"A search of {counted(len(study.features), 'feature')} found no weak spot beyond chance."
    )
    if study.ranked["n"][0] < 2 * MIN_ROWS:
        finding = f"A search for weak spots needs at least {2 * MIN_ROWS} rows."
    if rows:
        finding = (
            f"The clearest weak spot is {rows[0]['segment']}: {name} is {number(rows[0]['value'])} "
            f"on those {counted(rows[0]['n'], 'row')}, against "
            f"{number(rows[0]['rest_value'])} elsewhere."
        )
    cells = [
        [
            r["segment"],
            f"{r['n']:,}",
            number(r["value"]),
            number(r["rest_value"]),
            p_value(r["p_adjusted"]),
        ]
        for r in rows
    ]
    if not rows:
        yield Section("Weak spots", [finding], finding)
        return
    yield Section(
        "Weak spots",
        [finding],
        f"Single features and pairs on which “{model}” does worse than on the rest of the rows, "
        "strongest evidence first. The p-values allow for every segment tried"
        + (", but not for clusters, so they are too small." if study.clustered else "."),
        [Table(["Segment", "Rows", name, "Rest", "p"], cells)],
    )


def _calibration(study: Study, model: str) -> Iterator[Section]:
    frame, actual, predicted = study.about(model)
    table = calibration(frame, actual, predicted, **study.uncertain).with_columns(
        model=pl.lit(model)
    )
    split = decompose(frame, actual, predicted, weights=study.weights).row(0, named=True)
    judged = table.drop_nulls("lower")
    off = judged.filter(~pl.col("mean_predicted").is_between("lower", "upper"))
    finding = "The data is too thin or too uniform to judge calibration."
    if off.height:
        gap = pl.col("mean_predicted") - pl.col("mean_actual")
        worst = off.with_columns(gap=gap).sort(gap.abs()).row(-1, named=True)
        side = "high" if worst["gap"] > 0 else "low"
        finding = (
            f"Predictions are off on average in {off.height} of {counted(judged.height, 'range')}"
            f"{', which may be chance' * (off.height == 1)}. The largest gap is where "
            f"{worst['bin']}: {number(abs(worst['gap']))} too {side}."
        )
    elif judged.height:
        finding = "Predictions are right on average in every range, as far as the data can tell."
    parts = ("uncertainty", "discrimination", "miscalibration", "score")
    meanings = (
        "Uncertainty: always predicting the mean",
        "− Discrimination: gained by ordering the rows",
        "+ Miscalibration: lost by predicting the wrong level",
        "= MSE",
    )
    plot = Plot(frame).actual_vs_predicted(actual, predicted, weights=study.weights)
    yield Section(
        "Calibration",
        [finding],
        f"Where “{model}” is calibrated, the mean actual equals the mean prediction and the dots "
        "lie on the dashed line.",
        [
            Table(
                ["Part of the squared error", "Size"],
                [[m, number(split[p])] for m, p in zip(meanings, parts, strict=True)],
            )
        ],
        [
            _svg(
                charts.calibration(
                    table, f"Ranges of the prediction, with {study.level} intervals", study.target
                )
            ),
            _svg(plot),
        ],
    )


def _concentration(study: Study, model: str) -> Iterator[Section]:
    frame, actual, predicted = study.about(model)
    rows = concentration(frame, actual, predicted, weights=study.weights).to_dicts()
    one, findings = rows[1], []
    if (
        one["squared_share"] is not None
        and not math.isnan(one["squared_share"])
        and rows[2]["rows"] >= 10
    ):
        findings.append(
            f"The worst 1% of rows ({one['rows']:,}) hold {percent(one['squared_share'])} of the "
            f"squared error and {percent(one['absolute_share'])} of the absolute error."
        )
    shares = [
        [
            f"{100 * r['worst']:g}%",
            f"{r['rows']:,}",
            percent(r["absolute_share"]),
            percent(r["squared_share"]),
        ]
        for r in rows
    ]
    weight = {} if study.weights is None else {"w": as_expr(study.weights, "weights")}
    narrow = frame.select(y=as_expr(actual, "actual"), p=predicted, **weight).cast(pl.Float64)
    misses = collect(
        worst_rows(narrow.with_row_index(), "y", "p", weights=next(iter(weight), None), top=5)
    )
    largest = [
        [f"{row['index']:,}", *(number(row[c]) for c in ("y", "p", "error"))]
        for row in misses.to_dicts()
    ]
    plot = Plot(frame)
    yield Section(
        "The largest misses",
        findings,
        "When a few rows hold much of the squared error, RMSE lies far above MAE, and those rows "
        "are worth a look. Rows are counted from 0.",
        [
            Table(["Worst", "Rows", "Of absolute error", "Of squared error"], shares),
            Table(["Row", study.target, model, "Error"], largest),
        ],
        [
            _svg(draw(actual, predicted, weights=study.weights))
            for draw in (plot.error_distribution, plot.residuals)
        ],
    )


def _problems(study: Study) -> Section:
    found = audit(
        study.original,
        study.actual,
        study.predicted,
        by=study.by,
        weights=study.weights,
        metrics=study.metrics,
    )
    found = found.group_by("model", "cause", "metric", maintain_order=True).agg(
        pl.len(), pl.sum("rows")
    )
    found = found.group_by("model", "cause", maintain_order=True).agg(
        "metric", pl.max("len", "rows")
    )
    cells = [
        [model, cause, ", ".join(map(label, metrics)), f"{segments:,}", f"{rows:,}"]
        for model, cause, metrics, segments, rows in found.head(_LISTED).rows()
    ]
    findings = []
    if (gaps := study.overall.filter(pl.col("n_missing") > 0)).height:
        most = gaps.sort("n_missing").row(-1, named=True)
        findings.append(
            f"Rows with a missing value are left out for {_names(gaps['model'].to_list())}: "
            f"{'up to ' * (gaps.height > 1)}{most['n_missing']:,} of {study.rows}."
        )
    if cells:
        _, cause, metrics, segments, rows = found.sort("rows", maintain_order=True).row(-1)
        where = f" for {counted(segments, 'segment')}" if study.layout.keys else ""
        findings.append(
            f"There is no {' or '.join(map(label, metrics))}{where}, because {cause} "
            f"({counted(rows, 'row')})."
        )
    header = ["Model", "Cause", "Scores", "Segments", "Rows"]
    return Section(
        "Data problems",
        findings,
        " ".join(findings) or "None: no value is missing, and every score is a number.",
        [Table(header, cells, 3)] if cells else [],
        is_warning=True,
    )
