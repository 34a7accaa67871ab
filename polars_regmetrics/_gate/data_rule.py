"""The gate's rule on the data: there are rows, few lack a prediction, and scores are numbers."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import polars as pl

from .._core.warning import count_noun
from .._engine import scan
from .._engine.layout import MODEL
from .._engine.pairing import LEVEL_MISMATCHES, VALUE
from .._engine.partials import MAYBE_LABELLED, MIGRATED, ROWS
from .._engine.per_unit import unit_averages
from .._engine.plan import LABELLED
from .._engine.quantile_rows import describe_level_mismatch
from .._engine.request import Request
from .._engine.results import per_group
from .._engine.score import ACTUAL, EVENTS, PREDICTED
from .causes import causes_of
from .gate_input import COMPLETE_ROWS, PREDICTED_ROWS, GateInput
from .rule_rows import FAIL, PASS, Verdict, format_share, format_value, rule_rows

_MIN_SCORED_SHARE = 0.5  # share of the rows with an actual, below which a rule proves nothing


def has_too_few_scored(scored: int, labelled: int, max_missing: float) -> bool:
    return scored < min(_MIN_SCORED_SHARE, 1 - max_missing) * labelled


class DataRule:
    def __init__(self, gate_input: GateInput, max_missing: float, min_labelled: float) -> None:
        self._input = gate_input
        self._max_missing = max_missing
        self._min_labelled = min_labelled
        self._keys = gate_input.whole_keys
        self._whole = gate_input.own.regroup(self._keys)

    @property
    def has_models(self) -> bool:
        return not self._whole.segments.table.is_empty()

    def judge(self) -> pl.DataFrame:
        verdicts = []
        for row in self._table.iter_rows(named=True):
            faults = self._fault_of_model(row), self._too_few_labels(row), self._unlike_levels(row)
            failure = "; ".join(filter(None, faults))
            verdicts.append(
                Verdict(FAIL, failure) if failure else Verdict(PASS, self._what_is_missing(row))
            )
        table = self._table.with_columns(threshold=pl.lit(self._max_missing))
        return rule_rows(table, self._keys, "data", verdicts)

    def notes(self) -> Iterator[str]:
        """What a reader should know of the actuals, for each target."""
        first_of_target = per_group(pl.int_range(pl.len()), self._keys) == 0
        for row in self._table.filter(first_of_target).iter_rows(named=True):
            target = "".join(f"{row[key]!r}: " for key in self._keys)
            if row["share_labelled"] not in (None, 1):
                yield f"{target}{_share_labelled(row)}."
            if row["is_all_zero"]:
                yield f"{target}Every actual is 0."

    @cached_property
    def _table(self) -> pl.DataFrame:
        """For each model its scores and counts, with the share of rows that it lacks as `VALUE`."""
        segments = self._whole.segments
        labelled = pl.col(LABELLED)
        known_rows = ROWS - segments.rare_count(MAYBE_LABELLED)
        share = per_group(labelled.sum() / known_rows.sum(), self._keys)
        has_no_event = (pl.col(EVENTS) == 0) & (segments.rare_count(MIGRATED) == 0)
        is_all_zero = has_no_event & (pl.col("n") == labelled) & (labelled > 0)
        table = self._whole.scores().select(
            *self._keys,
            MODEL,
            *(score.name for score in self._whole.plan.scores),
            # In a log without `row`, a model lacks at least the rows that another has.
            per_group(labelled.max(), self._keys) if self._input.is_log else labelled,
            share_labelled=share.fill_nan(None).clip(upper_bound=1),
            is_all_zero=per_group(is_all_zero.any(), self._keys),
            predicted=PREDICTED_ROWS,
            n=COMPLETE_ROWS,
            spoilt=0,
        )
        if self._whole.has_per:
            table = self._with(table, _over_units(self._whole.request, self._keys))
        paired = self._input.paired
        if paired is not None and LEVEL_MISMATCHES in paired.plan.counts:
            levels = paired.regroup(self._keys).segments.table
            table = self._with(
                table, levels.select(*self._keys, MODEL, LEVEL_MISMATCHES, cases=ROWS)
            )
        table = table.with_columns(missing=labelled - pl.col("predicted") + pl.col("spoilt"))
        return table.with_columns((pl.col("missing") / labelled).fill_nan(None).alias(VALUE))

    def _with(self, table: pl.DataFrame, other: pl.DataFrame) -> pl.DataFrame:
        """The table with another's columns, which replace any of the same name."""
        labels = [*self._keys, MODEL]
        kept = table.drop(set(other.columns) - set(labels), strict=False)
        return kept.join(other, labels, nulls_equal=True, maintain_order="left")

    def _fault_of_model(self, row: dict[str, Any]) -> str:
        if not row[LABELLED]:
            return "no row has an actual"
        missing = self._what_is_missing(row)
        if row[VALUE] > self._max_missing:
            allowed = f"at most {format_share(self._max_missing)} may lack one"
            return f"{missing} ({format_share(row[VALUE])}; {allowed})"
        faults = [self._no_number(row, i) for i in range(len(self._input.scores))]
        if not any(faults) and has_too_few_scored(row["n"], row[LABELLED], self._max_missing):
            return f"only {count_noun(row['n'], 'row')} can be scored: {missing}"
        return "; ".join(dict.fromkeys(filter(None, faults)))

    def _what_is_missing(self, row: dict[str, Any]) -> str:
        what = "no prediction" + " that gives a score" * self._whole.has_per
        what += " or no weight" * (self._whole.plan.weights is not None)
        words = (
            f"{what} for {row['missing']:,} of {count_noun(row[LABELLED], 'row')} with an actual"
        )
        if (more := row["predicted"] - row["n"]) > 0:
            words += f"; {more:,} more lack a scale or a score of their unit"
        return words

    def _no_number(self, row: dict[str, Any], position: int) -> str:
        """Words for the score at a position, if it is null, NaN or infinite."""
        score = self._whole.plan.scores[position]
        if (value := row[score.name]) is not None and math.isfinite(value):
            return ""
        labels = {label: row[label] for label in (*self._keys, MODEL)}
        causes = causes_of(score, self._whole, self._input).filter(**labels)["cause", "rows"]
        because = " and ".join(
            f"{cause} ({count_noun(rows, 'row')})" for cause, rows in causes.rows()
        )
        opening = f"{self._input.scores[position].name} is {format_value(value)}"
        return f"{opening}, because {because}" if because else opening

    def _too_few_labels(self, row: dict[str, Any]) -> str:
        if row["share_labelled"] is None or row["share_labelled"] >= self._min_labelled:
            return ""
        return f"{_share_labelled(row)}, and {format_share(self._min_labelled)} must"

    def _unlike_levels(self, row: dict[str, Any]) -> str:
        """A model must not pass by leaving out the hard quantile levels."""
        if LEVEL_MISMATCHES not in row or row[LEVEL_MISMATCHES] <= self._max_missing * row["cases"]:
            return ""
        return describe_level_mismatch(row[LEVEL_MISMATCHES], row["cases"])


def _share_labelled(row: dict[str, Any]) -> str:
    return f"{format_share(row['share_labelled'])} of the rows have an actual"


def _over_units(request: Request, keys: Sequence[str]) -> pl.DataFrame:
    """With `per=`: the averaged scores, their rows `n`, and the rows of `spoilt` units."""
    labels = [*keys, MODEL]
    scoring = replace(request, counts={"n": request.counts[COMPLETE_ROWS]})
    table = unit_averages(scoring, keys, paired=True).table.select(
        *labels, "n", *request.metric_names
    )
    table = table.join(_rows_of_spoilt_units(scoring, keys), labels, "left", nulls_equal=True)
    return table.with_columns(pl.col("spoilt").fill_null(0))


def _rows_of_spoilt_units(request: Request, keys: Sequence[str]) -> pl.DataFrame:
    """Count the rows of units that have no score, but would have one with perfect predictions."""
    scores = [score for score in request.scores if score.metric.predicts_a_number]
    perfect = [
        replace(score.with_slots(lambda s: ACTUAL if s == PREDICTED else s), needs=score.inputs)
        for score in scores
    ]
    perfect = [score.named(f"{score.name} perfect") for score in perfect]
    units = scan.values(replace(request, scores=(*scores, *perfect)), [*keys, *request.roles.per])
    is_spoilt = (
        pl.col(s.name).is_null() & pl.col(f"{s.name} perfect").is_not_null() for s in scores
    )
    spoilt = units.filter(pl.any_horizontal(False, *is_spoilt))
    return spoilt.group_by(*keys, MODEL).agg(spoilt=pl.sum("n"))
