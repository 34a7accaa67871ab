"""The state that all sections of a report share: the request, the scores and the ranking."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import polars as pl

from .._core.definition import Definition
from .._core.direction import Direction
from .._core.engines import collect
from .._core.inputs import as_list
from .._core.population import count_of
from .._core.warning import count_noun
from .._inference.confidence import Confidence
from .._inference.leaderboard import PLACE, leaderboard
from .._partials.score import ACTUAL, EVENTS, event_count_score
from .._plot.formatting import format_percent, metric_label, quote_names, sanitize_text
from .._requests.request import Request
from .._requests.roles import required_column
from .._results.layout import MODEL
from .._scans import scan
from .._scans.buckets import Span
from .._scans.sample import scan_sample_with_per
from .._tables.evaluate import interval_table
from .service import Service
from .wording import time_labels

FAR_BUT_UNSURE = "the error looks over twice as large as elsewhere, but chance could explain that"
_MEDIAN_SEEKING_METRICS = ("mae", "wape", "mase", "median_ae")


class Study:
    """The overall scores and ranking of the models, computed from the data on construction.

    `score` and `metric` rank the models: the first metric with a better direction and a finite
    value. `overall_scores` maps each model to its counts, scores and intervals. `board` lists the
    `scored_models`, best first, and `leader` is the first. Most sections are about the `subject`:
    the best model that is not the baseline and was not replaced. Both are None if no model has a
    score.

    `request` has nulls in place of the `bad_values`, which `service.request` still holds. Folds
    matter to the scores and comparisons of models alone, so other sections read the
    `unfolded_request`.
    """

    def __init__(self, request: Request, confidence: Confidence, every: Span | None) -> None:
        self.baseline = request.baseline
        self.service = Service(request, every)
        self.bad_values = _bad_values(self.service.request)
        good_values = (pl.when(~is_bad).then(name) for name, is_bad in self.bad_values.items())
        rows = self.service.request.rows.with_columns(good_values)
        request = replace(self.service.request, rows=rows, baseline=None)
        self.request: Request = request
        self.unfolded_request = _without_folds(request)
        self.confidence = confidence
        self.confidence_label = f"{100 * confidence.level:g}%"
        self.models = request.models()
        self.target = sanitize_text(request.sources[ACTUAL].label)
        ranking_scores = [
            score for score in request.scores if score.metric.direction != Direction.NEITHER
        ]
        if not ranking_scores:
            raise ValueError("a report needs a metric by which to rank the models, such as 'mae'")
        self.overall_request = request.with_keys()
        table = self.score_table(self.overall_request).sort(MODEL)
        self.first_score = ranking_scores[0]
        # A constant target has no R², but another metric may still say how good the models are.
        defined_scores = (score for score in ranking_scores if table[score.name].is_finite().any())
        self.score = next(defined_scores, self.first_score)
        self.metric = self.score.metric
        self.metric_label = sanitize_text(metric_label(self.metric.name))
        self.overall_scores = {row[MODEL]: row for row in table.iter_rows(named=True)}
        self.scored_models: list[str] = table.filter(pl.col(self.metric.name).is_finite())[
            MODEL
        ].to_list()
        self.board = self._rank_models(table)
        self.leader: str | None = next(iter(self.board[MODEL]), None)
        self.subject: str | None = min(
            self.board[MODEL],
            key=lambda model: (model == self.baseline, model in self.service.successors),
            default=None,
        )

    def score_table(self, request: Request) -> pl.DataFrame:
        """Return the counts, scores and confidence intervals, with a row per segment and model.

        Scores whose maximum is 1, such as R², are rounded to 13 decimals, so that floating-point
        noise around 0 reads as 0.
        """
        unitless = [score.name for score in request.scores if score.metric.range[1] == 1]
        table = interval_table(scan_sample_with_per(request, request.keys), self.confidence)
        return table.with_columns(table[name].round(13) for name in unitless)

    def _rank_models(self, overall: pl.DataFrame) -> pl.DataFrame:
        """Return a table with a row for each model that has a finite score, best first.

        It is the leaderboard on the rows that all those models predict. With fewer than two models,
        or a non-finite score on those rows, it has only the model column, in order of the `overall`
        scores.
        """
        if len(self.scored_models) > 1:
            board, _ = leaderboard(
                self.overall_request.with_score(self.score).only(*self.scored_models),
                self.confidence,
            )
            if board["value"].is_finite().fill_null(False).all():
                return board.sort(PLACE)
        value = pl.col(self.metric.name)
        return (
            overall.filter(value.is_finite())
            .sort(self.metric.direction.badness(value), MODEL)
            .select(MODEL)
        )

    @property
    def is_ranked(self) -> bool:
        """Whether two or more models were ranked on shared rows, so `board` is a leaderboard."""
        return "in_best_set" in self.board.columns

    @property
    def is_point_forecast(self) -> bool:
        """Whether the ranking metric reads one predicted number per row that is not a quantile."""
        is_quantile = self.metric.identity in ("pinball", "d2_pinball") or self.request.by_level
        return self.metric.predicts_a_number and not is_quantile

    @property
    def quoted_subject(self) -> str:
        """The subject model's name in quotation marks, for use in a sentence."""
        return quote_names(str(self.subject))

    @property
    def subject_scores(self) -> dict[str, Any]:
        """The subject model's overall counts, scores and interval bounds, by column name."""
        return self.overall_scores[str(self.subject)]

    @cached_property
    def mostly_zero_caution(self) -> str:
        """A clause that warns that the ranking metric favours predicting 0, or "" if it does not.

        It applies when over half of the actuals are 0 and the median minimises the metric, as it
        does MAE.
        """
        if self.subject is None or self.metric.identity not in _MEDIAN_SEEKING_METRICS:
            return ""
        request = self.pooled_request
        counts = scan.values(
            request.with_score(event_count_score(request.weights, self.score.inputs)), []
        )
        zero_share = 1 - counts[EVENTS].item() / counts["n"].item()
        caution = (
            f"{format_percent(zero_share)} of the actuals are 0, so {self.metric_label} favours a "
            "model that predicts 0"
        )
        return caution if zero_share > 0.5 else ""

    def narrow_to_subject(self, request: Request) -> Request:
        """Return `request` with only the subject model and only the score that ranks the models."""
        return request.with_score(self.score).only(str(self.subject))

    @property
    def groupings(self) -> list[tuple[int, ...]]:
        """The positions of the keys by which rows are split: each alone, and then all together."""
        positions = range(len(self.request.keys))
        return list(dict.fromkeys([*((i,) for i in positions), *filter(None, [(*positions,)])]))

    @property
    def index_label(self) -> str:
        """The user's name for the index, which there must be."""
        return sanitize_text(self.request.sources[required_column(self.request.roles.index)].label)

    def moments(self, *times: pl.Series) -> list[str]:
        """Return single values of the index in words, such as "1 May 2024" or "week 7"."""
        prefix = f"{self.index_label} " if times[0].dtype.is_integer() else ""
        return [prefix + label for label in time_labels(pl.concat(times))]

    def keys_label(self, positions: Sequence[int]) -> str:
        """Return the names of some keys as text, such as "region / store"."""
        return sanitize_text(" / ".join(self.request.layout.key_names[i] for i in positions))

    @property
    def pooled_request(self) -> Request:
        """The request for the subject model and the ranking score on all rows."""
        return self.pooled_by()

    def pooled_by(self, *key_positions: int) -> Request:
        """Return the request for the subject model and the ranking score, by some of the keys.

        The rows are scored together, not unit by unit. Units of `per` become the clusters, unless
        there are clusters already.
        """

        def pooled(request: Request) -> Request:
            request = request.with_keys(*key_positions).only(str(self.subject))
            return replace(request, roles=request.roles.pooled())

        by_level = self.unfolded_request.by_level
        request = pooled(self.unfolded_request.with_score(self.score))
        return replace(request, by_level=by_level and pooled(by_level))

    def has_twice_the_error(self, metric: Definition, value: pl.Expr, others: pl.Expr) -> pl.Expr:
        """Return whether a score shows over twice the error of the `others`, and never null.

        Such a score gets no all-clear, significant or not. A bias is held to the average miss.
        """
        if metric.direction == Direction.ZERO and self.is_point_forecast:
            size = "wape" if metric.row_loss and metric.row_loss.is_ratio else "mae"
            others = pl.lit(scan.values(self.pooled_request.with_metrics(size), [])[size].item())
        error, usual = (metric.direction.badness(v - metric.best) for v in (value, others))
        factor = 4 if metric.is_squared else 2
        return ((error.fill_nan(None) > factor * usual) & (usual >= 0)).fill_null(False)

    @property
    def _zero_weight_rows_text(self) -> str:
        """The number of rows with a weight of 0 as text, such as "3 rows", or "" if none."""
        if self.request.weights is None:
            return ""
        count = collect(
            self.request.rows.select(count_of(pl.col(self.request.weights) == 0))
        ).item()
        return count_noun(count, "row") if count else ""

    @property
    def scope(self) -> str:
        """A line that says what was evaluated, such as "2 models on 500 rows, weighted by w".

        It also mentions any rows of weight 0, `per` and `cluster`.
        """
        request = self.request
        row = self.overall_scores[self.models[0]]
        roles = request.roles

        def join_labels(columns: Sequence[str]) -> str:
            """Return the user's names for `columns`, joined by "and", or "" for no columns."""
            return " and ".join(sanitize_text(request.sources[c].label) for c in columns)

        parts = {
            "weighted by {}": sanitize_text(request.sources[request.weights].label)
            if request.weights
            else "",
            "not counting {} with a weight of 0": self._zero_weight_rows_text,
            "scored for each {} and then averaged": join_labels(roles.per),
            "with the rows of each {} counted as one piece of evidence": join_labels(roles.cluster),
        }
        size = (
            f"{count_noun(len(self.models), 'model')} on "
            f"{count_noun(row['n'] + row['n_missing'], 'row')}"
        )
        return ", ".join(
            [size, *(template.format(name) for template, name in parts.items() if name)]
        )


def _bad_values(request: Request) -> dict[str, pl.Expr]:
    """Return a flag of NaN and infinite values, for each input column that has any."""
    flags = {slot: ~pl.col(slot).is_finite() for slot in as_list(request.weights)}
    schema = request.rows.collect_schema()
    for score in request.scores:
        for path, slot in score.slots.items():
            may_be_infinite = score.metric.bindings[path].declared.may_be_infinite
            for name in request.columns_of([slot]):
                if schema[name].is_float():
                    column = pl.col(name)
                    flags[name] = column.is_nan() if may_be_infinite else ~column.is_finite()
    found = collect(request.rows.select(flag.any() for flag in flags.values()))
    return {name: flag.fill_null(False) for name, flag in flags.items() if found[name].item()}


def _without_folds(request: Request) -> Request:
    """Return the request with its folds pooled, and with each case once.

    Repeats and random holdouts predict a case again, so only the first of them is kept.
    """
    roles = request.roles
    if not roles.folds:
        return request
    rows = request.rows
    if repeat := list(roles.folds[:-1] if roles.test_share is None else roles.folds):
        first = collect(rows.select(repeat).unique().sort(repeat).head(1))
        rows = rows.join(first.lazy(), repeat, "semi", nulls_equal=True, maintain_order="left")
    return replace(
        request,
        rows=rows,
        roles=replace(roles, per=(), folds=(), test_share=None),
        by_level=request.by_level and _without_folds(request.by_level),
    )
