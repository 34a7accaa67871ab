"""Partial results that can be kept, merged and evaluated later."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from .._core.inputs import Column
from . import summary_file
from .description import describe, restore_metrics
from .evaluate import like, table_of_partials
from .job import DEFAULT_METRICS, AnyFrame, Columns, Job, Metrics, listed
from .layout import COUNTS, MODEL, Layout, collect
from .paths import Path, Paths, matching


class Summary:
    """The partial results of some metrics, for each segment and model.

    Made by `summarize`, `summarize_files` or `read_summary`. Summaries merge, in any order, to
    the values that all their rows together would give.
    """

    def __init__(self, partials: pl.DataFrame, layout: Layout, about: dict[str, Any]) -> None:
        self._partials = partials
        self._layout = layout
        self._about = about

    def merge(self, *others: Summary) -> Summary:
        """One summary of the rows of them all. Rows that are in two of them count twice."""
        for other in others:
            self._check_alike(other)
        columns = self._partials.columns
        stacked = pl.concat(summary._partials.select(columns) for summary in (self, *others))
        merged = collect(self._layout.merged(stacked.lazy(), self._layout.keys))
        return Summary(merged, self._layout, self._about)

    def evaluate(
        self, by: str | Sequence[str] | None = None, *, totals: bool = False
    ) -> pl.DataFrame:
        """The table that `rm.evaluate` would give on the rows.

        `by` names some of the summary's keys: all by default, and `[]` for the total.
        """
        own = dict(zip(self._layout.key_names, self._layout.keys, strict=True))
        names = list(own) if by is None else listed(by)
        if not all(isinstance(name, str) and name in own for name in names):
            raise ValueError(f"`by` must name keys of the summary, {list(own)}; got {by!r}")
        layout = replace(self._layout, key_names=tuple(names))
        keys = {key: own[name] for key, name in zip(layout.keys, names, strict=True)}
        partials = self._partials.lazy().select(pl.exclude(own.values()), **keys)
        table = table_of_partials(layout, layout.merged(partials, layout.keys), totals)
        return like(self._partials, table, layout)

    def write_parquet(self, path: Path) -> None:
        """Store the summary as one Parquet file. The file is replaced whole, or not at all."""
        table = self._layout.present(self._partials, _stored_columns(self._layout))
        summary_file.write(path, table, self._about)

    def __repr__(self) -> str:
        layout = self._layout
        return (
            f"<Summary of {layout.metric_names} for {list(layout.models)} by "
            f"{list(layout.key_names)}: {self._partials.height // len(layout.models)} segments>"
        )

    def _check_alike(self, other: Summary) -> None:
        if not isinstance(other, Summary):
            raise TypeError(f"can only merge summaries, as in `a.merge(*rest)`; got {type(other)}")
        mine, theirs = (s._about | {"key types": s._key_types()} for s in (self, other))
        for subject, value in mine.items():
            if value != theirs[subject]:
                raise ValueError(
                    f"cannot merge summaries that differ in {subject}: "
                    f"{value!r} against {theirs[subject]!r}"
                )

    def _key_types(self) -> list[pl.DataType]:
        return [self._partials.schema[key] for key in self._layout.keys]


def summarize(
    frame: AnyFrame,
    actual: Column,
    predicted: Column,
    *,
    by: Columns | None = None,
    weights: Column | None = None,
    metrics: Metrics = DEFAULT_METRICS,
) -> Summary:
    """Reduce rows to a `Summary`, in one streaming scan. Arguments are as for `evaluate`.

    Examples
    --------
    >>> monday = pl.DataFrame({"y": [1, 2, 3], "pred": [1, 2, 3]}).reg.summarize("y", "pred")
    >>> tuesday = pl.DataFrame({"y": [4], "pred": [8]}).reg.summarize("y", "pred")
    >>> monday.merge(tuesday).evaluate()["rmse"].item()
    2.0
    """
    job = Job(frame, actual, predicted, by=by, weights=weights, metrics=metrics)
    job.layout.require_merging("summarize")
    job.layout.check_names([*_stored_columns(job.layout), *job.layout.metric_names])
    about = describe(job, {"actual": actual, "predicted": predicted, "weights": weights, "by": by})
    return Summary(collect(job.partials(job.layout.keys)), job.layout, about)


def read_summary(source: Paths, *, metrics: Metrics = ()) -> Summary:
    """Read a stored summary, or merge all that a glob or a list names.

    A file holds numbers and no code, so pass any metrics of your own again in `metrics`.
    """
    summaries = []
    for path in matching(source):
        try:
            summaries.append(_restored(*summary_file.read(path), metrics))
            summaries[0]._check_alike(summaries[-1])
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None
    return summaries[0].merge(*summaries[1:])


def _stored_columns(layout: Layout) -> list[str]:
    return [*COUNTS, *(column for state in layout.states for column in state.parts)]


def _restored(table: pl.DataFrame, about: dict[str, Any], own: Metrics) -> Summary:
    models = about["models"]
    metrics = restore_metrics(about["metrics"], own)
    weighted = bool(about["columns"]["weights"])
    layout = Layout(
        tuple(about["keys"]),
        tuple(models or about["columns"]["predicted"][:1]),
        bool(models),
        metrics,
        weighted,
    )
    position = pl.col("model").cast(pl.Enum(models)).to_physical() if models else pl.lit(0)
    partials = table.select(
        *(pl.nth(i).alias(key) for i, key in enumerate(layout.keys)),
        position.cast(pl.Int32).alias(MODEL),
        *_stored_columns(layout),
    )
    return Summary(partials, layout, about)
