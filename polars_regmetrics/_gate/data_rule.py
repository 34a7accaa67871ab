"""The gate's rule on the data: there are rows, few lack a prediction, and scores are numbers."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import polars as pl

from .._core.warning import count_noun
from .._partials.counted_causes import bad_predictions
from .._partials.partials import ROWS
from .._partials.plan import LABELLED, rare_columns
from .._partials.score import ACTUAL, EVENTS, PREDICTED
from .._queries.grouping import per_group
from .._requests.pairing import LEVEL_MISMATCHES, VALUE
from .._requests.quantile_rows import describe_level_mismatch
from .._requests.request import Request
from .._results.layout import MODEL
from .._scans import scan
from .._scans.per_unit import unit_averages
from .causes import causes_of
from .gate_input import (
    AWAITING_PREDICTED_ROWS,
    AWAITING_ROWS,
    COMPLETE_ROWS,
    PREDICTED_ROWS,
    GateInput,
)
from .rule_rows import FAIL, PASS, Verdict, format_share, format_value, rule_rows

DATA_RULE = "data"
_MIN_JUDGED_SHARE = 0.5  # of a model's rows; on fewer, a rule proves nothing


class _ModelData(NamedTuple):
    """One model's counts of rows and its scores, on all the rows of one target."""

    labels: dict[str, Any]  # `MODEL` and any target
    scores: dict[str, float | None]  # by role
    labelled_rows: int  # have an actual
    predicted_rows: int  # also have every prediction and any weight
    complete_rows: int  # also have every other input, such as a scale
    missing_rows: int  # labelled rows that count against the model
    awaiting_rows: int  # have no actual yet, but some model's prediction
    awaiting_missing_rows: int  # of those, the ones that this model lacks
    share_labelled: float | None  # None without rows
    is_all_zero: bool  # every actual is 0
    level_mismatches: int  # cases whose quantile levels differ from the baseline's
    cases: int  # in which levels were compared


class DataRule:
    """The rule that the data is complete enough to judge a model by."""

    def __init__(self, gate_input: GateInput, max_missing: float, min_labelled: float) -> None:
        self._input = gate_input
        self._max_missing = max_missing
        self._min_labelled = min_labelled
        self._keys = gate_input.overall_keys
        self._overall = gate_input.own.regroup(self._keys)

    @property
    def has_models(self) -> bool:
        """Whether there is any model to judge. A log may have no rows, or only the baseline's."""
        return not self._overall.segments.table.is_empty()

    def no_model_verdict(self) -> pl.DataFrame:
        """Return the one failing row of the gate's table for data that has no model to judge."""
        table = pl.DataFrame({MODEL: [None], VALUE: None, "threshold": self._max_missing, "n": 0})
        return rule_rows(table, [], DATA_RULE, [Verdict(FAIL, "no row has a model to check")])

    def verdicts(self) -> pl.DataFrame:
        """Return this rule's rows of the gate's table: one for each model and target.

        The value is the share of rows that the model lacks, among those with an actual or those
        without, whichever is larger.
        """
        shares = (
            (pl.col(missing) / pl.col(rows)).fill_nan(None)
            for missing, rows in [
                ("missing_rows", "labelled_rows"),
                ("awaiting_missing_rows", "awaiting_rows"),
            ]
        )
        table = self._table.with_columns(
            pl.max_horizontal(shares).alias(VALUE),
            threshold=pl.lit(self._max_missing),
            n="labelled_rows",
        )
        return rule_rows(table, self._keys, DATA_RULE, map(self._verdict, _read(table)))

    def min_paired_rows(self) -> pl.DataFrame:
        """Return for each model and target the `min_paired_rows` that a baseline must also have.

        They are half of the model's rows, which include any that it lacks beyond `max_missing`.
        """
        rows = pl.max_horizontal(
            "predicted_rows", (1 - self._max_missing) * pl.col("labelled_rows")
        )
        return self._table.select(*self._keys, MODEL, min_paired_rows=_MIN_JUDGED_SHARE * rows)

    def notes(self) -> Iterator[str]:
        """Yield a sentence for each target that lacks some actuals, or whose actuals are all 0."""
        is_first_of_target = per_group(pl.int_range(pl.len()), self._keys) == 0
        for data in _read(self._table.filter(is_first_of_target)):
            target = "".join(f"{data.labels[key]!r}: " for key in self._keys)
            if data.share_labelled is not None and data.share_labelled != 1:
                yield f"{target}{_describe_labelled(data.share_labelled)}."
            if data.is_all_zero:
                yield f"{target}Every actual is 0."

    @cached_property
    def _table(self) -> pl.DataFrame:
        """A row for each model and target, with its keys and the fields of `_ModelData`."""
        table = self._counts_and_scores()
        if self._overall.has_per:
            table = self._overwrite(table, _counts_with_per(self._overall.request, self._keys))
        paired = self._input.paired
        if paired is not None and LEVEL_MISMATCHES in paired.plan.counts:
            mismatches = paired.regroup(self._keys).segments.table.select(
                *self._keys, MODEL, level_mismatches=LEVEL_MISMATCHES, cases=ROWS
            )
            table = self._overwrite(table, mismatches)
        missing = pl.col("labelled_rows") - pl.col("predicted_rows") + pl.col("unscorable_rows")
        return table.with_columns(
            labels=pl.struct(*self._keys, MODEL),
            scores=pl.struct(*self._input.scores),
            missing_rows=missing,
            awaiting_missing_rows=pl.col("awaiting_rows") - pl.col(AWAITING_PREDICTED_ROWS),
        )

    def _counts_and_scores(self) -> pl.DataFrame:
        """Return a row for each model and target, with its scores by role and its counts of rows.

        The counts that only `per=` and quantile rows have are 0.
        """
        labelled = pl.col(LABELLED)
        share_labelled = per_group(labelled.sum() / ROWS.sum(), self._keys)
        is_all_zero = (pl.col(EVENTS) == 0) & (pl.col("n") == labelled) & (labelled > 0)
        due = {"labelled_rows": labelled, "awaiting_rows": pl.col(AWAITING_ROWS)}
        if self._input.is_log:  # a model lacks at least the rows that another has
            due = {name: per_group(rows.max(), self._keys) for name, rows in due.items()}
        return self._overall.scores().select(
            *self._keys,
            MODEL,
            *self._input.scores,
            AWAITING_PREDICTED_ROWS,
            **due,
            share_labelled=share_labelled.fill_nan(None).clip(upper_bound=1),
            is_all_zero=per_group(is_all_zero.any(), self._keys),
            predicted_rows=PREDICTED_ROWS,
            complete_rows=COMPLETE_ROWS,
            unscorable_rows=0,
            level_mismatches=0,
            cases=0,
        )

    def _overwrite(self, table: pl.DataFrame, other: pl.DataFrame) -> pl.DataFrame:
        """Join two tables by model and target. Columns of `other` replace any of the same name."""
        labels = [*self._keys, MODEL]
        kept = table.drop(set(other.columns) - set(labels), strict=False)
        return kept.join(other, labels, nulls_equal=True, maintain_order="left")

    def _verdict(self, data: _ModelData) -> Verdict:
        """Return a fail that lists every fault of one model's data, or else a pass."""
        faults = (
            self._prediction_fault(data),
            self._label_fault(data),
            self._level_fault(data),
            self._pairing_fault(data),
        )
        if any(faults):
            return Verdict(FAIL, "; ".join(filter(None, faults)))
        return Verdict(PASS, self._describe_missing(data))

    def _prediction_fault(self, data: _ModelData) -> str:
        """Return a phrase on too few scored rows, or on a score that is no number; or else ""."""
        if not data.labelled_rows:
            return "no row has an actual"
        missing = self._describe_missing(data)
        for phrase, lacking, rows in [
            (missing, data.missing_rows, data.labelled_rows),
            (_describe_awaiting(data), data.awaiting_missing_rows, data.awaiting_rows),
        ]:
            if lacking and lacking / rows > self._max_missing:
                allowed = f"at most {format_share(self._max_missing)} may lack one"
                return f"{phrase} ({format_share(lacking / rows)}; {allowed})"
        if faults := [fault for role in data.scores if (fault := self._score_fault(data, role))]:
            return "; ".join(dict.fromkeys(faults))
        has_faults = rare_columns(self._overall.partials.table.columns)
        if has_faults and (bad := _list_causes(self._bad_predictions, data)):
            return bad
        if data.complete_rows < _MIN_JUDGED_SHARE * data.predicted_rows:
            return f"only {count_noun(data.complete_rows, 'row')} can be scored: {missing}"
        return ""

    @cached_property
    def _bad_predictions(self) -> pl.DataFrame:
        return bad_predictions(self._overall.segments, self._input.input_names)

    def _describe_missing(self, data: _ModelData) -> str:
        """Return a phrase such as "no prediction for 3 of 10 rows with an actual", even for 0."""
        what = "no prediction that gives a score" if self._overall.has_per else "no prediction"
        if self._overall.plan.weights is not None:
            what += " or no weight"
        labelled = count_noun(data.labelled_rows, "row")
        phrase = f"{what} for {data.missing_rows:,} of {labelled} with an actual"
        if (more := data.predicted_rows - data.complete_rows) > 0:
            phrase += f"; {more:,} more lack a scale, or are in a `per` unit without a score"
        return phrase

    def _score_fault(self, data: _ModelData, role: str) -> str:
        """Return "" if the score of the metric with this `role` is finite, and else a phrase.

        The phrase gives the metric's name, its value and, if it is known, the cause.
        """
        value = data.scores[role]
        if value is not None and math.isfinite(value):
            return ""
        score = self._input.scores[role]
        because = _list_causes(causes_of(score.named(role), self._overall, self._input), data)
        fault = f"{score.name} is {format_value(value)}"
        return f"{fault}, because {because}" if because else fault

    def _label_fault(self, data: _ModelData) -> str:
        """Return a phrase if under `min_labelled` of the rows have an actual, and else ""."""
        if data.share_labelled is None or data.share_labelled >= self._min_labelled:
            return ""
        required = format_share(self._min_labelled)
        return f"{_describe_labelled(data.share_labelled)}, and {required} must"

    def _pairing_fault(self, data: _ModelData) -> str:
        """Return a phrase if some rows would escape the margin by being unpaired, or else ""."""
        if not (rows := self._input.unlike_rows.get(data.labels[MODEL])):
            return ""
        return (
            f"{count_noun(rows, 'row')} cannot be paired, as the baseline was summarized apart and "
            "has other rows there: summarize the models together"
        )

    def _level_fault(self, data: _ModelData) -> str:
        """Return a phrase if too many cases differ from the baseline in their levels, or else "".

        A model must not pass by leaving out the hard quantile levels.
        """
        if data.level_mismatches <= self._max_missing * data.cases:
            return ""
        return describe_level_mismatch(data.level_mismatches, data.cases)


def _read(table: pl.DataFrame) -> Iterator[_ModelData]:
    """Read a `_ModelData` from each row of a table that has its fields as columns."""
    return map(_ModelData._make, table.select(_ModelData._fields).iter_rows())


def _list_causes(causes: pl.DataFrame, data: _ModelData) -> str:
    """Return a phrase such as "'new' is NaN (3 rows)" for one model's causes in a table, or ""."""
    found = dict(causes.filter(**data.labels)["cause", "rows"].rows())
    return " and ".join(f"{cause} ({count_noun(rows, 'row')})" for cause, rows in found.items())


def _describe_awaiting(data: _ModelData) -> str:
    rows = count_noun(data.awaiting_rows, "row")
    return f"no prediction for {data.awaiting_missing_rows:,} of {rows} without an actual"


def _describe_labelled(share: float) -> str:
    return f"{format_share(share)} of the rows have an actual"


def _counts_with_per(request: Request, keys: Sequence[str]) -> pl.DataFrame:
    """Return a row for each model and target, with its scores averaged over the units of `per=`.

    It also has `complete_rows`, the rows of the units that were averaged, and `unscorable_rows`.
    """
    labels = [*keys, MODEL]
    scoring = replace(request, counts={"n": request.counts[COMPLETE_ROWS]})
    table = unit_averages(scoring, keys, paired=True).table.select(
        *labels, *request.metric_names, complete_rows="n"
    )
    table = table.join(_count_unscorable_rows(scoring, keys), labels, "left", nulls_equal=True)
    return table.with_columns(pl.col("unscorable_rows").fill_null(0))


def _count_unscorable_rows(request: Request, keys: Sequence[str]) -> pl.DataFrame:
    """Count the rows of the units that have no score, but would have with perfect predictions.

    Return a row for each model and target that has any, with the count as `unscorable_rows`.
    """
    scores = [score for score in request.scores if score.metric.predicts_a_number]
    perfect = [
        replace(score.with_slots(lambda s: ACTUAL if s == PREDICTED else s), needs=score.inputs)
        for score in scores
    ]
    perfect = [score.named(f"{score.name} perfect") for score in perfect]
    units = scan.values(replace(request, scores=(*scores, *perfect)), [*keys, *request.roles.per])
    is_unscorable = (
        pl.col(s.name).is_null() & pl.col(f"{s.name} perfect").is_not_null() for s in scores
    )
    unscorable = units.filter(pl.any_horizontal(False, *is_unscorable))
    return unscorable.group_by(*keys, MODEL).agg(unscorable_rows=pl.sum("n"))
