"""The sections of the report on all models: their scores, and problems in the data."""

from typing import Any

import polars as pl

from .._analysis.audit import audit
from .._analysis.compare import compare
from .._analysis.resampling import MIN_DRAWS
from .._core.inputs import is_number
from .._core.metric import Metric
from .page import LISTED, Section, Table
from .study import Study
from .words import counted, estimate, label, names, p_value, percent, with_interval

_VERDICTS = {
    "baseline is better": "worse",
    "model is better": "better",
    "they differ": "cannot tell",
}
_SENTENCES = {
    "worse": " It is better than {} by more than chance would explain.",
    "cannot tell": " The data cannot tell whether it is really better than {}.",
    "better": " But on the rows that both predict, it is worse than {}.",
}


def scores(study: Study) -> Section:
    metrics = study.layout.metric_names
    ordered = pl.concat([study.ranked, study.overall]).unique(
        "model", keep="first", maintain_order=True
    )
    rows = [
        [r["model"], r["n"], *(_score(r, name) for name in metrics)] for r in ordered.to_dicts()
    ]
    tables = [Table(["Model", "Rows", *map(_heading, study.layout.metrics)], rows, wide=True)]
    explanation = f"Under each score is its {study.level} interval, where the data supports one."
    if study.best is None:
        return Section("Scores", [f"No model has a usable {study.name}."], explanation, tables)

    score = _score(study.ranked.row(0, named=True), study.metric._name)
    value = with_interval(score, study.level)
    finding = f"The {study.name} of “{study.best}” is {value}."
    if study.ranked.height > 1:
        finding = f"“{study.best}” has the best {study.name}: {value}."
        if study.ranked_on_shared_rows:
            finding = (
                f"“{study.best}” is best on the rows that all models predict. On all its own rows "
                f"its {study.name} is {value}."
            )
        verdicts, table = _comparison(study, study.best)
        finding += verdicts
        tables.append(table)
        explanation += f" Below, each model meets “{study.best}” on the rows that both predict."
    findings = [finding]
    if not score[1]:
        draws = "clusters" if study.clustered else "rows"
        findings.append(f"There is no interval: one needs at least {MIN_DRAWS} {draws} that vary.")
    return Section("Scores", findings, explanation, tables)


def _score(row: dict[str, Any], name: str) -> tuple[str, str]:
    return estimate(row[name], row[f"{name}_lower"], row[f"{name}_upper"])


def _heading(metric: Metric[...]) -> str:
    options = [f"{key} {value}" for key, value in metric._options.items() if is_number(value)]
    return label(metric._name) + f" ({', '.join(options)})" * bool(options)


def _comparison(study: Study, best: str) -> tuple[str, Table]:
    frame, actual, baseline = study.about(best)
    rivals = [study.models[name] for name in study.ranked["model"][1:]]
    table = compare(
        frame, actual, rivals, baseline=baseline, metric=study.metric, **study.uncertain
    )
    table = table.with_columns(pl.col("verdict").replace(_VERDICTS))
    groups = {text: table.filter(verdict=v)["model"].to_list() for v, text in _SENTENCES.items()}
    columns = table["model", "verdict", "p_adjusted", "difference", "lower", "upper"]
    rows = [
        (model, verdict, estimate(*gap), p_value(p)) for model, verdict, p, *gap in columns.rows()
    ]
    header = ["Model", "Verdict", f"{study.name} difference", "Adjusted p"]
    sentences = "".join(text.format(names(models)) for text, models in groups.items() if models)
    return sentences, Table(header, rows, text_columns=2, wide=True)


def problems(study: Study) -> Section:
    findings, tables = [], []
    if (gaps := study.overall.filter(pl.col("n_missing") > 0)).height:
        findings.append(
            f"Rows with a missing value are left out for {names(gaps['model'].to_list())}: "
            f"{'up to ' * (gaps.height > 1)}{max(gaps['n_missing']):,} of {study.rows}."
        )
    if (
        study.metric._kind in ("mae", "wape", "mase", "median_ae")
        and (study.share_of_zeros or 0) > 0.5
    ):
        findings.append(
            f"{percent(study.share_of_zeros)} of the actuals are 0, so {study.name} favours a "
            "model that predicts 0. If totals matter, rank by RMSE or a deviance."
        )
    options: dict[str, Any] = {"by": study.by, "weights": study.weights, "metrics": study.metrics}
    found = audit(study.frame, study.actual, [*study.models.values()], **options)
    found = found.group_by("model", "cause", "metric", maintain_order=True).agg(
        pl.len(), pl.sum("rows")
    )
    found = found.group_by("model", "cause", maintain_order=True).agg(
        "metric", pl.max("len", "rows")
    )
    if found.height:
        _, cause, metrics, segments, rows = found.sort("rows", maintain_order=True).row(-1)
        models = found.filter(cause=cause)["model"].to_list()
        whose = f" for {names(models)}" * (len(models) < len(study.models))
        where = f" in {counted(segments, 'segment')}" * bool(study.layout.keys)
        findings.append(
            f"There is no {' or '.join(map(label, metrics))}{whose}{where}, because {cause} "
            f"({counted(rows, 'row')})."
        )
        cells = [
            (m, c, ", ".join(map(label, ms)), *n) for m, c, ms, *n in found.head(LISTED).rows()
        ]
        tables.append(
            Table(["Model", "Cause", "Scores", "Segments", "Rows"], cells, text_columns=3)
        )
    explanation = " ".join(findings) or "None: no value is missing, and every score is a number."
    return Section("Data problems", findings, explanation, tables, is_warning=True)
