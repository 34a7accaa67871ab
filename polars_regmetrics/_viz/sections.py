"""The sections of the report: each has its tables computed, and puts their findings in words."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import polars as pl
import vl_convert

from .._analysis.audit import audit
from .._analysis.calibration import calibration
from .._analysis.compare import compare
from .._analysis.concentration import concentration, worst_rows
from .._analysis.decomposition import decompose
from .._analysis.evaluate import evaluate
from .._analysis.job import AnyFrame, Columns, Job, Metrics, listed
from .._analysis.layout import collect
from .._analysis.losses import is_mean_loss
from .._analysis.resampling import MIN_DRAWS, Resampling
from .._analysis.worst_segments import worst_segments
from .._core.inputs import Column, as_expr
from .._core.metric import resolve
from . import charts
from .plot import Plot, worst_first
from .words import counted, estimate, label, number, p_value, percent

_LISTED = 30  # rows of a table that could be long


@dataclass
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str | tuple[str, str]]]  # a pair is a value and its interval
    text_columns: int = 1


@dataclass
class Section:
    title: str
    findings: list[str]
    explanation: str
    tables: list[Table] = field(default_factory=list)
    charts: list[str] = field(default_factory=list)
    is_warning: bool = False


class Study:
    """The arguments of a report, and its best model, which most sections are about."""

    def __init__(
        self,
        frame: AnyFrame,
        actual: Column,
        predicted: Column,
        by: Columns | None,
        features: Columns | None,
        weights: Column | None,
        metrics: Metrics,
        cluster: str | pl.Expr | None,
        resampling: Resampling,
    ) -> None:
        job = Job(
            frame, actual, predicted, by=by, weights=weights, metrics=metrics, features=features
        )
        self.layout, self.by, self.weights, self.metrics = job.layout, by, weights, metrics
        self.actual, self.target = actual, job.sources["actual"][0].name
        self.features = features
        self.original = frame.lazy()
        self.level = f"{100 * resampling.confidence:g}%"
        self.alpha = 2 * resampling.tail
        self.clustered = cluster is not None
        self.uncertain: dict[str, Any] = {
            "weights": weights,
            "cluster": cluster,
            **asdict(resampling),
        }

        usable = [
            m for m in self.layout.metrics if m._takes_prediction and m._traits.better != "neither"
        ]
        if not usable:
            raise ValueError("a report needs a metric by which to rank the models, such as 'mae'")
        self.metric, self.name = usable[0], label(usable[0]._name)

        # Each model under a name of its own, so that one can be picked from a selector.
        own = [as_expr(item, "predicted").name.prefix(":") for item in listed(predicted)]
        self.frame = self.original.with_columns(own)
        self.models = {name: pl.col(f":{name}").alias(name) for name in self.layout.models}
        if features is not None:
            self.features = self.original.select(features).collect_schema().names()
        self.predicted = listed(predicted)
        self.overall = collect(
            evaluate(self.original, actual, self.predicted, metrics=metrics, **self.uncertain)
        )
        value = pl.col(self.metric._name)
        badness = {"higher": -value, "zero": value.abs()}.get(self.metric._traits.better, value)
        self.ranked = self.overall.filter(value.is_finite()).sort(badness, maintain_order=True)
        self.best: str | None = next(iter(self.ranked["model"]), None)
        self.rows = counted(collect(job.rows.select(pl.len())).item(), "row")
        self.scope = ", ".join(
            [counted(len(self.models), "model") + f" on {self.rows}"]
            + [f"weighted by {source.name}" for source in job.sources.get("weights", [])]
            + ["resampled by cluster"] * self.clustered
        )

    def sections(self) -> list[Section]:
        problems = list(_problems(self))
        if self.best is None:
            return [_models(self), *problems]
        parts = (_segments, _weak_spots, _calibration, _concentration)
        return [_models(self), *(s for part in parts for s in part(self, self.best)), *problems]

    def about(self, model: str) -> tuple[pl.LazyFrame, Column, pl.Expr]:
        return self.frame, self.actual, self.models[model]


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
        [Table(["Model", "Rows", *map(label, metrics)], rows)],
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
        Table(["Model", "Verdict", f"{study.name} difference", "Adjusted p"], differences, 2)
    )
    return section


def _segments(study: Study, model: str) -> Iterator[Section]:
    if not study.layout.keys:
        return
    options: dict[str, Any] = {"by": study.by, "metrics": study.metric}
    table = collect(evaluate(*study.about(model), **options, **study.uncertain))
    shown, count = worst_first(table, Job(*study.about(model), **options).layout, _LISTED)
    keys, rows = " / ".join(study.layout.key_names), shown.to_dicts()
    values = [estimate(row["value"], row["lower"], row["upper"]) for row in rows]
    finding = f"No segment by {keys} has the {MIN_DRAWS} varied rows that an interval needs."
    if rows[0]["lower"] is not None:
        finding = (
            f"Of {counted(count, 'segment')} by {keys}, “{rows[0]['segment']}” is the most surely "
            f"poor, with {study.name} {_in_words(values[0], study.level)}."
        )
    cells: list[list[Any]] = [
        [row["segment"], f"{row['n']:,}", v] for row, v in zip(rows, values, strict=True)
    ]
    yield Section(
        f"By {keys}",
        [finding],
        f"The worst {_LISTED} of {count:,} segments. "
        * (count > _LISTED)
        + f"These are for “{model}”, ordered by the kinder end of the interval, since a small "
        "segment often looks extreme by chance.",
        [Table([keys, "Rows", study.name], cells)],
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
    if rows:
        finding = (
            f"The clearest weak spot is {rows[0]['segment']}: {name} is {number(rows[0]['value'])} "
            f"on those {counted(rows[0]['n'], 'row')}, against {number(rows[0]['rest_value'])} elsewhere."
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
    yield Section(
        "Weak spots",
        [finding],
        f"Single features and pairs on which “{model}” does worse than on the other rows, strongest "
        "evidence first. The p-values allow for every segment tried"
        + (", but not for clusters, so they are too small." if study.clustered else "."),
        [Table(["Segment", "Rows", name, "Elsewhere", "Adjusted p"], cells)] if rows else [],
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
        finding = (
            f"Predictions are off on average in {off.height} of {counted(judged.height, 'range')}, "
            f"where chance alone would flag about {judged.height * study.alpha:.1g}. The largest gap "
            f"is at {worst['bin']}: {number(abs(worst['gap']))} too {'high' if worst['gap'] > 0 else 'low'}."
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
        f"Where “{model}” is calibrated, the mean actual equals the mean prediction and the dots lie on the dashed line.",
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
        "When a few rows hold much of the squared error, RMSE lies far above MAE, and those rows are worth a look. Rows are counted from 0.",
        [
            Table(["Worst", "Rows", "Of absolute error", "Of squared error"], shares),
            Table(["Row", study.target, model, "Error"], largest),
        ],
        [
            _svg(draw(actual, predicted, weights=study.weights))
            for draw in (plot.error_distribution, plot.residuals)
        ],
    )


def _problems(study: Study) -> Iterator[Section]:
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
        _, cause, _, _, rows = found.sort("rows").row(-1)
        findings.append(
            f"Some scores are not numbers. The commonest cause, in {counted(rows, 'row')}: {cause}."
        )
    header = ["Model", "Cause", "Scores", "Segments", "Rows"]
    yield Section(
        "Data problems",
        findings,
        " ".join(findings) or "None: no value is missing, and every score is a number.",
        [Table(header, cells, 3)] if cells else [],
        is_warning=True,
    )
