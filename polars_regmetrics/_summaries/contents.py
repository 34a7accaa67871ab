"""The data inside a summary, and the ways to filter it and change its keys."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import polars as pl

from .._core.definition import Definition
from .._core.inputs import as_expr, as_list
from .._core.metric import Metric, resolve
from .._partials.cells import CELL, LEVELS, PAIRING
from .._partials.counted_causes import explain_by_counts
from .._partials.partials import ROWS, Partials
from .._partials.plan import ACTUAL_MEAN, LABELLED, Detail, Plan
from .._partials.score import ACTUAL, EVENTS, WEIGHTS, scores_of
from .._requests.argument_reader import target_first
from .._requests.quantile_rows import Pick, for_quantile_rows
from .._requests.request import Source
from .._requests.resolution import Columns
from .._results.bad_scores import Explain
from .._results.layout import COUNTS, MODEL, Layout, cast_key
from .._scans.buckets import Span
from .._scans.windows import Windows
from .description import describe_metric
from .expression_records import as_text, compare_descriptions, is_expression_record

# Only the call to `summarize` knew which inputs `n` requires, so a placeholder slot is used here.
_COUNTS = {"n": (":counted",)}


class _DefaultName(str):
    """A name that can be told from an equal one that the user passed."""


DEFAULT_METRIC: str = _DefaultName("rmse")  # or else a summary's only metric


@dataclass(frozen=True)
class Contents:
    """The data inside a summary: a table of partial results, and a description of their source.

    The table has a row for each segment, model and cell.
    """

    table: pl.DataFrame  # the partial results
    layout: Layout
    metrics: tuple[Metric[...], ...]
    description: dict[str, Any]  # see `describe`

    @cached_property
    def plan(self) -> Plan:
        """The plan that names the table's columns and computes the metrics from them."""
        is_weighted = bool(self.description["columns"]["weights"])
        scores = scores_of([*map(resolve, self.metrics)], is_weighted)
        return Plan(scores, _COUNTS, WEIGHTS if is_weighted else None, Detail.STORED)

    @property
    def partials(self) -> Partials:
        """The table together with its keys and its plan, as `Partials`."""
        return Partials(self.table, tuple(self.layout.keys), self.plan)

    def by_segment(self) -> Partials:
        """Return partial results with one row per segment and model, with the cells merged.

        Only the columns needed for the metrics' values are kept.
        """
        return self.partials.for_values()

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the fields only, and leave out the cached plan."""
        return Contents, (self.table, self.layout, self.metrics, self.description)

    def with_table(self, table: pl.DataFrame, **changes: Any) -> Contents:
        """Return a copy with another table and any other changed fields, keeping the plan."""
        changed = replace(self, table=table, **changes)
        vars(changed)["plan"] = self.plan
        return changed

    @property
    def models(self) -> tuple[str, ...]:
        """The names of the models, or an empty tuple if there are none."""
        return self.layout.models or ()

    @property
    def input_names(self) -> dict[str, str]:
        """The user's names for the actual and any weights, by slot."""
        columns = self.description["columns"]
        roles = {ACTUAL: "actual", WEIGHTS: "weights"}
        return {slot: columns[role][0] for slot, role in roles.items() if columns[role]}

    @property
    def explain_nan(self) -> Explain:
        """A function that says why the summary's scores are NaN."""
        return explain_by_counts(self.input_names, self.partials)

    @property
    def key_types(self) -> list[pl.DataType]:
        """The data type of each key column, in the order of the keys."""
        return [self.table.schema[key] for key in self.layout.keys]

    def evaluate_on_keys(self, role: str, columns: Columns, **others: pl.Expr) -> pl.DataFrame:
        """Return a frame of `columns` computed from the keys, with a row for each row of the table.

        The expressions can also read the extra columns in `others`. Raise ValueError, naming the
        argument `role`, if they read anything else or give another number of rows.
        """
        if role == "by" and self.layout.has_targets:
            columns = target_first(columns)
        keys = dict(zip(self.layout.key_names, self.layout.keys, strict=True))
        inputs = self.table.select(**others | keys)
        requirement = f"`{role}` must be made of keys of the summary, {list(self.layout.key_names)}"
        try:
            results = [c for item in as_list(columns) for c in inputs.select(as_expr(item, role))]
        except pl.exceptions.ColumnNotFoundError:
            raise ValueError(f"{requirement}; got {columns!r}") from None
        except pl.exceptions.PolarsError as error:
            raise ValueError(f"{requirement}, and suit their types: {error}") from None
        height = self.table.height
        if any(len(column) not in (1, height) for column in results):
            raise ValueError(f"{requirement}, and give a value for each of its segments")
        return _frame_of_keys([c.new_from_index(0, height) if len(c) == 1 else c for c in results])

    def where(self, condition: pl.Expr) -> Contents:
        """Return a copy with only the rows that meet a condition on the keys and on `model`.

        A condition on `model` also narrows the list of models, and raises if it leaves none.
        """
        is_kept = self.evaluate_on_keys(
            "filter", condition, model=pl.col(MODEL).cast(pl.String)
        ).to_series()
        table = self.table.filter(is_kept)
        layout = self.layout
        if "model" not in condition.meta.root_names() or "model" in layout.key_names:
            return self.with_table(table)
        if not (models := [m for m in self.models if m in table[MODEL].unique().to_list()]):
            raise ValueError(f"the filter leaves none of the models {list(self.models)}")
        layout = replace(layout, models=tuple(models))
        table = table.with_columns(cast_key(MODEL, layout.model_type))
        return self.with_table(
            table, layout=layout, description=description_with_models(self, layout)
        )

    def replace_keys(self, keys: pl.DataFrame) -> Contents:
        """Return a copy whose key columns are `keys`, which has a row for each row of the table.

        Rows that now have equal keys are not merged.
        """
        layout = replace(self.layout, key_names=tuple(keys.columns))
        columns = (key.alias(name) for key, name in zip(keys, layout.keys, strict=True))
        table = self.table.drop(self.layout.keys).with_columns(columns)
        return self.with_table(
            table, layout=layout, description=self.description | {"keys": keys.columns}
        )

    def with_keys(self, names: Sequence[str]) -> Contents:
        """Return a copy with only the named keys, in that order. No rows are merged."""
        if tuple(names) == self.layout.key_names:
            return self
        keys = dict(zip(self.layout.key_names, self.layout.keys, strict=True))
        narrowed = self.replace_keys(self.table.select(**{name: keys[name] for name in names}))
        records = [item for item in self.description["columns"]["by"] if is_expression_record(item)]
        by = [*names, *(record for name in names for record in records if record["name"] == name)]
        description = narrowed.description | {"columns": self.description["columns"] | {"by": by}}
        return narrowed.with_table(narrowed.table, description=description)

    def other_keys(self, columns: Columns) -> list[str]:
        """Return the names of the summary's keys, but for those that `columns` name or read."""
        used = {
            name for item in as_list(columns) for name in as_expr(item, "key").meta.root_names()
        }
        return [key for key in self.layout.key_names if key not in used]

    def definition(self, metric: str | Metric[...]) -> Definition:
        """Return the definition of the stored metric that has the name of `metric`.

        Raise ValueError if the summary lacks it, or holds it with other options.
        """
        if metric is DEFAULT_METRIC and len(self.metrics) == 1:
            return self.plan.scores[0].metric
        name = metric if isinstance(metric, str) else resolve(metric).name
        if name not in self.plan.states:
            raise ValueError(
                f"the summary holds {list(self.plan.states)}, and cannot give {name!r}"
            )
        stored = self.description["metrics"][name]
        requested = stored
        if not isinstance(metric, str):
            is_for_quantile_rows = any(
                Pick.ENDING in str(value) for value in stored["options"].values()
            )
            requested = describe_metric(
                for_quantile_rows(resolve(metric)) if is_for_quantile_rows else resolve(metric)
            )
        if not compare_descriptions(requested, stored):
            raise ValueError(
                f"the summary holds {name} with other options: {as_text(stored)} against "
                f"{as_text(requested)}"
            )
        return next(score.metric for score in self.plan.scores if score.name == name)

    def by_period(
        self, index: str | pl.Expr, every: Span, period: Span | None, by: Columns | None
    ) -> tuple[Contents, Windows]:
        """Return a copy keyed by `by` and then the time bucket of `index`, and the time windows.

        `by` defaults to the keys that `index` does not read. No rows are merged.
        """
        times = self.evaluate_on_keys("index", index)
        if times.width != 1:
            raise ValueError(f"`index` must be one column, but it matches {times.columns}")
        time = times.to_series()
        windows = Windows(Source(time.name, time.dtype, time.name), every, period)
        bucket = pl.select(windows.bucket(pl.lit(time)).alias(time.name)).to_series()
        keys = self.evaluate_on_keys("by", self.other_keys(index) if by is None else by)
        return self.replace_keys(_frame_of_keys([*keys, bucket])), windows

    def select_metric(self, metric: str | Metric[...]) -> Contents:
        """Return a copy with only this metric, in which `n` counts the rows that it scored."""
        name = self.definition(metric).name
        description = self.description | {"metrics": {name: self.description["metrics"][name]}}
        selected = replace(
            self, metrics=tuple(m for m in self.metrics if m.name == name), description=description
        )
        row_counts = selected.plan.row_counts[name]
        scored = pl.col(row_counts.scored)
        counts = {"n": scored, "n_missing": ROWS - scored, EVENTS: pl.col(row_counts.events)}
        return selected.with_table(
            rename_columns_for_plan(self.partials, selected.plan).with_columns(**counts)
        )


def _frame_of_keys(keys: Sequence[pl.Series]) -> pl.DataFrame:
    """Return the key columns as a frame. Raise if two have the same name."""
    Layout(tuple(key.name for key in keys), models=None, has_model_column=False).check_names([])
    return pl.DataFrame(keys)


def rename_columns_for_plan(partials: Partials, plan: Plan) -> pl.DataFrame:
    """Return the table of `partials`, with its columns renamed to the names that `plan` uses.

    Columns that `plan` has no use for are dropped.
    """
    if partials.plan is plan:
        return partials.table
    current_names = stored_names(partials.plan)
    columns = {column: current_names[name] for name, column in stored_names(plan).items()}
    present = {
        column: current for column, current in columns.items() if current in partials.table.columns
    }
    return partials.table.select(*partials.keys, MODEL, **present)


def stored_names(plan: Plan) -> dict[str, str]:
    """Return a mapping from each column name in a summary file to the plan's name for it.

    In a file each metric has its own columns, so several names may map to one column of the plan.
    """
    cell_columns = {
        "id": CELL,
        "pairing": PAIRING,
        "levels": LEVELS,
        "n_labelled": LABELLED,
        "n_events": EVENTS,
        "actual_mean": ACTUAL_MEAN,
        **plan.prediction_moments,
    }
    names = {name: name for name in COUNTS} | {f"cell.{k}": c for k, c in cell_columns.items()}
    for metric in plan.states:
        names |= {f"{metric}.{part}": column for part, column in plan.columns[metric].items()}
    return names


def description_with_models(contents: Contents, layout: Layout) -> dict[str, Any]:
    """Return a copy of the description of `contents` that lists the models of `layout`."""
    models = list(layout.models or ())
    description = contents.description | {"models": models if layout.has_model_column else None}
    if layout.models != contents.models:
        formulas = contents.description["columns"]["predicted"][len(contents.models) :]
        is_reordered = set(models) == set(contents.models)
        description["columns"] = contents.description["columns"] | {
            "predicted": models + formulas if is_reordered else models
        }
    return description
