"""What a report is about: its arguments, the overall scores and the best model."""

import math
from dataclasses import asdict
from statistics import NormalDist
from typing import Any

import polars as pl

from .._analysis.evaluate import evaluate
from .._analysis.job import AnyFrame, Columns, Job, Metrics, listed
from .._analysis.layout import collect
from .._analysis.resampling import Resampling
from .._core.inputs import Column, as_expr
from .words import counted, label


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
        self.features = [source.name for source in job.sources["features"]]
        self.level, self.alpha = f"{100 * resampling.confidence:g}%", 2 * resampling.tail
        self.clustered = cluster is not None
        self.uncertain: dict[str, Any] = {"weights": weights, "cluster": cluster} | asdict(
            resampling
        )

        ranking = [m for m in job.layout.metrics if m._traits.better != "neither"]
        ranking = [m for m in ranking if m._takes_prediction]
        if not ranking:
            raise ValueError("a report needs a metric by which to rank the models, such as 'mae'")
        self.metric, self.name = ranking[0], label(ranking[0]._name)

        # Each model as a column of its own, so that one can be picked from a selector.
        own = [as_expr(item, "predicted").name.prefix(":") for item in listed(predicted)]
        self.frame = frame.lazy().with_columns(own)
        self.models = {name: pl.col(f":{name}").alias(name) for name in job.layout.models}
        self.overall = collect(
            evaluate(self.frame, actual, [*self.models.values()], metrics=metrics, **self.uncertain)
        )
        self.ranked, self.ranked_on_shared_rows = self._ranked()
        self.best: str | None = next(iter(self.ranked["model"]), None)

        is_zero = job.models[0].shared["actual"] == 0
        rows, self.share_of_zeros = collect(job.rows.select(pl.len(), is_zero.mean())).row(0)
        self.rows = counted(rows, "row")
        self.scope = ", ".join(
            [f"{counted(len(self.models), 'model')} on {self.rows}"]
            + [f"weighted by {source.name}" for source in job.sources.get("weights", [])]
            + ["resampled by cluster"] * self.clustered
        )

    def _ranked(self) -> tuple[pl.DataFrame, bool]:
        """The overall rows of the models that have a score, best first on any rows they share."""
        value = pl.col(self.metric._name)
        scores = scored = self.overall.filter(value.is_finite())
        if scored.height > 1 and scored["n_missing"].sum():
            models = [self.models[name] for name in scored["model"]]
            rows = self.frame.filter(model.is_not_null() for model in models)
            shared = evaluate(rows, self.actual, models, weights=self.weights, metrics=self.metric)
            if (table := collect(shared.drop_nulls())).height == scored.height:
                scores = table
        badness = {"higher": -value, "zero": value.abs()}.get(self.metric._traits.better, value)
        order = scores.select(badness).to_series()
        return scored.sort(order, maintain_order=True), (scores["n"] != scored["n"]).any()

    def about(self, model: str) -> tuple[pl.LazyFrame, Column, pl.Expr]:
        return self.frame, self.actual, self.models[model]

    def is_sure(
        self, value: float, lower: float | None, upper: float | None, other: float, among: int
    ) -> bool:
        """Whether a value differs from another, by an interval widened for being one of many."""
        if lower is None or upper is None or not math.isfinite(value):
            return False
        widening = NormalDist().inv_cdf(self.alpha / 2 / among) / NormalDist().inv_cdf(
            self.alpha / 2
        )
        return not widening * (lower - value) <= other - value <= widening * (upper - value)
