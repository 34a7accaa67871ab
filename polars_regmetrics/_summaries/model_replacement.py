"""Compare two periods that had different models, as before and after a promotion."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import polars as pl

from .._core.engines import collect
from .._core.warning import warn
from .._partials.case_counts import SAME_CASES
from .._requests.request import Request, WideRequest, model_column
from .._results.layout import MODEL, Layout
from .contents import Contents, description_with_models

_MAX_NAMED = 3


class ModelReplacement(NamedTuple):
    """The earlier and the later period's versions, which are compared as one model."""

    old: Sequence[str]
    new: Sequence[str]

    @property
    def name(self) -> str:
        """The name that all the versions take in the result, such as "v1 -> v2, v3"."""
        shortened = (v if len(v) <= _MAX_NAMED else [v[0], "...", v[-1]] for v in self)
        return " -> ".join(map(", ".join, shortened))

    def relabel_summary(self, contents: Contents, models: Sequence[str]) -> Contents:
        """Return a summary's contents with only these `models`, pooled under the one `name`."""
        layout = self._layout(contents.layout)
        table = contents.table.filter(_is_one_of(models))
        return contents.with_table(
            table.with_columns(layout.model_literal(self.name)),
            layout=layout,
            description=description_with_models(contents, layout),
        )

    def relabel_request(self, request: Request, models: Sequence[str]) -> Request:
        """Return the request with only these `models`, pooled under the one `name`."""
        columns = {slot: model_column(slot, self.name) for slot in request.model_slots}
        sources = {
            column: request.source(slot, models[0])
            for slot, column in columns.items()
            if request.column_name(models[0], slot) in request.sources
        }
        return request.recast(
            WideRequest,
            rows=request.stacked().filter(_is_one_of(models)).drop(MODEL).rename(columns),
            layout=self._layout(request.layout),
            sources={**request.sources, **sources},
        )

    def _layout(self, layout: Layout) -> Layout:
        return replace(layout, models=(self.name,), has_model_column=True)


def find_model_replacement(
    periods: Sequence[Contents], requests: Sequence[Request] = ()
) -> ModelReplacement | None:
    """Return each period's versions if they differ, and no two of them scored the same rows.

    In any other case where both periods have scored rows, warn of models that only one has. The
    periods' `requests`, if there are any, may name the cases of a log.
    """
    old, new = map(_scored_models, periods)
    unmatched = sorted({*old} ^ {*new})
    if not (old and new and unmatched):
        return None
    shared = chain(map(_has_shared_rows, periods), map(_has_shared_cases, requests))
    if len(old) == len(new) == 1 or not any(shared):
        return ModelReplacement(old, new)
    warn(
        f"The models {unmatched} have rows in one period alone, so they have no change. To "
        "compare one model with another, filter each period to just that one."
    )
    return None


def _scored_models(contents: Contents) -> list[str]:
    scored = set(contents.table.filter(pl.col("n") > 0)[MODEL].unique())
    return [model for model in contents.models if model in scored]


def _has_shared_rows(contents: Contents) -> bool:
    cells = contents.table.filter(pl.col("n") > 0)
    return cells.select(*contents.layout.keys, *SAME_CASES).is_duplicated().any()


def _has_shared_cases(request: Request) -> bool:
    if not request.roles.row:
        return False
    cases = (
        request.stacked().filter(request.population.is_counted).group_by(request.roles.row).len()
    )
    return bool(collect(cases.select((pl.col("len") > 1).any())).item())


def _is_one_of(models: Sequence[str]) -> pl.Expr:
    return pl.col(MODEL).cast(pl.String).is_in(models)
