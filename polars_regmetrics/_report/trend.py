"""The section over time: the metric by period, and why it moved in the latest one."""

from dataclasses import replace
from typing import Any

import polars as pl

from .._core.warning import counted
from .._engine.buckets import Span
from .._engine.layout import LEVEL
from .._engine.request import Request
from .._engine.windows import Windows
from .._plot import charts
from .._plot.formatting import decimals, fixed, label, number, printable, quoted, segment_names
from .._summaries.explain_change import change
from .._tables.evaluate import interval_table
from .page import Finding, Section, Table
from .study import Study
from .wording import introduced

_DRAWN_PERIODS, _LISTED = 500, 10


def trend(study: Study, every: Span) -> Section:
    (index,) = study.request.carried["index"]
    source, name = study.request.sources[index], study.metric.name
    bucket = Windows(source, every, None).bucket(pl.col(index)).cast(source.dtype)
    model = study.of_leader(study.whole).with_key("", bucket)
    (key,) = model.keys
    table = interval_table(model, [key], study.confidence).filter(pl.col("n") > 0).sort(key)
    undated, table = table.filter(pl.col(key).is_null())["n"].sum(), table.drop_nulls(key)
    line = table.tail(_DRAWN_PERIODS).select(
        "n",
        time=key,
        line=pl.lit(study.leader),
        value=name,
        lower=f"{name}_lower",
        upper=f"{name}_upper",
    )
    note = f"With {study.level} intervals" + (
        f". The last {_DRAWN_PERIODS} of {table.height:,} periods"
        if table.height > line.height
        else ""
    )
    explanation = (
        f"The {study.name} of {study.who} in each period of {every}, labelled by its start. The "
        "latest may not be over yet."
    )
    section = Section(
        "Over time",
        [],
        explanation,
        [],
        [charts.over_time(line, f"{study.name} by period", source.label, study.name, note)],
    )
    if undated:
        text = (
            f"{counted(int(undated), 'row')} of {study.who} could not be placed in time, as "
            f"{printable(source.label)} is missing."
        )
        section.findings.append(Finding("trend", text, is_doubt=True))
    if table.height < 2:
        text = (
            f"Whether {study.who} has changed over time could not be judged, because there are "
            "fewer than two periods."
        )
        section.findings.append(Finding("trend", text, is_doubt=True))
    else:
        _add_change(study, section, bucket, table.tail(2).select(key))
    return section


def _add_change(study: Study, section: Section, bucket: pl.Expr, periods: pl.DataFrame) -> None:
    model: Request = replace(study.of_leader(study.request), carried=study.rows_of_leader.carried)
    # Medians, ranks and extremes do not split by segment, so the average miss stands in for them.
    if (
        not (study.score.merges and study.metric.row_loss)
        or study.metric.arguments.get("normalize") == "range"
    ):
        model = model.scoring("mae")
    metric = model.scores[0].metric
    name = label(metric.name)
    before, after = (
        model.on(model.rows.filter(bucket == pl.lit(periods.to_series()[i : i + 1]).first()))
        for i in (0, 1)
    )
    table = change(before, after, study.confidence)
    whole: dict[str, Any] = table.filter(pl.col(LEVEL) == 0).row(0, named=True)
    old, new = segment_names(periods, periods.columns)
    gap = whole["difference"]
    values = [
        number(whole[column], gap and 3 * abs(gap)) for column in ("value_before", "value_after")
    ]
    mention = name if metric.name == study.metric.name else introduced(metric)
    mention += ", with all rows pooled," if study.request.carried.get("per") else ""
    text = (
        f"From the period of {old} to that of {new}, the {mention} of {study.who} went from "
        f"{values[0]} to {values[1]}"
    )
    is_judged = whole["p_value"] is not None
    is_clear = is_judged and whole["p_value"] < study.confidence.alpha
    badness = pl.select(
        metric.direction.badness(pl.lit(pl.Series([whole["value_before"], whole["value_after"]])))
    ).to_series()
    is_worse = is_clear and badness[1] > badness[0]
    if is_clear:
        text += f": clearly {'worse' if is_worse else 'better'}."
    elif is_judged:
        text += ", which chance could explain."
    else:
        text += f". That could not be judged, because {whole['reason']}."
    if model.keys and whole["mix"] is not None:
        parts = table.filter(pl.col(LEVEL) == len(model.keys)).sort(model.keys)
        parts = parts.with_columns(
            segment=segment_names(parts, model.keys), effect=pl.col("mix") + pl.col("within")
        )
        keys = printable(" / ".join(model.layout.key_names))
        if is_clear:
            cause = (
                f"the mix of {keys} changing"
                if abs(whole["mix"]) > abs(whole["within"])
                else f"the errors changing within each {keys}"
            )
            text += (
                f" The larger part comes from {cause}, and "
                f"{quoted(parts.sort(pl.col('effect') * gap)['segment'][-1])} adds the most."
            )
        largest = parts.sort(pl.col("effect").abs(), descending=True, maintain_order=True).head(
            _LISTED
        )
        places = decimals(max(abs(largest["within"][0]), abs(largest["mix"][0])) or 1, 3)
        rows = [
            (*values, fixed(within, places), fixed(mix, places))
            for *values, within, mix in largest[
                "segment", "value_before", "value_after", "within", "mix"
            ].rows()
        ]
        header = [
            keys,
            f"{name} before",
            f"{name} after",
            "Effect of its errors",
            "Effect of its share",
        ]
        section.tables.append(
            Table(f"The largest effects on the overall {name}, from {old} to {new}", header, rows)
        )
        section.charts.append(charts.change(parts, name, 8))
    section.findings.append(Finding("trend", text, flagged=is_worse, is_doubt=not is_judged))
