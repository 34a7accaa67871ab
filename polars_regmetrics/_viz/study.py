"""What a report is about: its arguments, the overall scores and the best model."""

from dataclasses import asdict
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

    def about(self, model: str) -> tuple[pl.LazyFrame, Column, pl.Expr]:
        return self.frame, self.actual, self.models[model]
