"""The state that all sections of a report share: the request, the scores and the ranking."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any

import polars as pl

from .._core.direction import Direction
from .._core.population import count_of
from .._core.warning import count_noun
from .._inference.confidence import Confidence
from .._inference.leaderboard import PLACE, leaderboard
from .._partials.score import ACTUAL, EVENTS, event_count_score
from .._plot.formatting import format_percent, metric_label, quote_names, sanitize_text
from .._queries.collecting import collect
from .._requests.pairing import require_wide
from .._requests.request import Request
from .._results.layout import MODEL
from .._scans import scan
from .._scans.sample import scan_sample_with_per
from .._tables.evaluate import interval_table

_MEDIAN_SEEKING_METRICS = ("mae", "wape", "mase", "median_ae")


class Study:
    """The overall scores and ranking of the models, computed from the data on construction.

    `score` and `metric` rank the models: the first metric with a better direction and a finite
    value. `overall_scores` maps each model to its counts, scores and intervals. `board` lists the
    `scored_models`, best first, and `leader` is the first. Most sections are about the `subject`:
    the best model other than the baseline, or else the leader. Both are None if no model has a
    score.
    """

    def __init__(self, request: Request, confidence: Confidence) -> None:
        self.baseline = request.baseline
        request = replace(require_wide(request, "report"), baseline=None)
        self.request = request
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
        self.subject = next((m for m in self.board[MODEL] if m != self.baseline), self.leader)

    def with_subject(self, model: str) -> "Study":
        """Return a shallow copy of this study whose `subject` is `model`."""
        study = copy(self)
        study.subject = model
        return study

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
    def pooled_request(self) -> Request:
        """The request for the subject model and the ranking score on all rows, without segments.

        The rows are scored together, not unit by unit. Units of `per` become the clusters, unless
        there are clusters already.
        """
        request = _with_pooled_roles(self.narrow_to_subject(self.overall_request))
        by_level = request.by_level
        if by_level is not None:
            by_level = _with_pooled_roles(by_level.with_keys().only(str(self.subject)))
        return replace(request, by_level=by_level)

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


def _with_pooled_roles(request: Request) -> Request:
    """Return a copy of `request` that scores all rows together, without `per` or `folds`.

    The columns of `per` become the clusters, unless there are clusters already.
    """
    return replace(request, roles=request.roles.pooled())
