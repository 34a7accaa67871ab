"""Compare two periods that had different models, as before and after a promotion."""

from dataclasses import replace
from typing import NamedTuple

import polars as pl

from .._core.warning import warn
from .._requests.request import Request, model_column
from .._results.layout import MODEL
from .contents import Contents, description_with_models


class ModelReplacement(NamedTuple):
    """The names of the earlier and the later period's model, which are compared as one model."""

    old: str
    new: str

    @property
    def name(self) -> str:
        """The name that both models take in the result: "old -> new"."""
        return f"{self.old} -> {self.new}"

    def relabel_summary(self, contents: Contents, model: str) -> Contents:
        """Return a summary's contents with only `model`, renamed to "old -> new"."""
        layout = replace(contents.layout, models=(self.name,), has_model_column=True)
        table = contents.table.filter(pl.col(MODEL) == model).with_columns(
            layout.model_literal(self.name)
        )
        return contents.with_table(
            table, layout=layout, description=description_with_models(contents, layout)
        )

    def relabel_request(self, request: Request, model: str) -> Request:
        """Return the request with only `model`, renamed to "old -> new"."""
        one_model = request.only(model)
        columns = {
            model_column(slot, model): model_column(slot, self.name)
            for slot in one_model.model_slots
        }
        return replace(
            one_model,
            rows=one_model.rows.rename(columns),
            layout=replace(one_model.layout, models=(self.name,), has_model_column=True),
            sources={columns.get(column, column): s for column, s in one_model.sources.items()},
        )


def find_model_replacement(before: Contents, after: Contents) -> ModelReplacement | None:
    """Return the old and new model if each period scores just one and they differ, else None.

    In any other case where both periods have scored rows, warn of models that only one has.
    """
    old, new = (set(part.table.filter(pl.col("n") > 0)[MODEL]) for part in (before, after))
    if len(old) == len(new) == 1 and old != new:
        return ModelReplacement(*old, *new)
    if old and new and (unmatched := sorted(old ^ new)):
        warn(
            f"The models {unmatched} have rows in one period alone, so they have no change. To "
            "compare one model with another, filter each period to just that one."
        )
    return None
