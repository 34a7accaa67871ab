"""Two periods that had different models, as before and after a promotion."""

from dataclasses import replace
from typing import NamedTuple

import polars as pl

from .._core.warning import warn
from .._engine.layout import MODEL
from .._engine.request import Request, model_column
from .contents import Contents, description_with_models


class ModelReplacement(NamedTuple):
    """The model of each period. Under one name, the two are compared as one model would be."""

    old: str
    new: str

    @property
    def name(self) -> str:
        return f"{self.old} -> {self.new}"

    def relabel_summary(self, contents: Contents, model: str) -> Contents:
        layout = replace(contents.layout, models=(self.name,), has_model_column=True)
        table = contents.table.filter(pl.col(MODEL) == model).with_columns(
            layout.model_literal(self.name)
        )
        return contents.with_table(
            table, layout=layout, description=description_with_models(contents, layout)
        )

    def relabel_request(self, request: Request, model: str) -> Request:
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
    """The two models, if each period has just one of its own. Warns of any other odd one out."""
    old, new = (set(part.table.filter(pl.col("n") > 0)[MODEL]) for part in (before, after))
    if len(old) == len(new) == 1 and old != new:
        return ModelReplacement(*old, *new)
    if old and new and (unmatched := sorted(old ^ new)):
        warn(
            f"The models {unmatched} have rows in one period alone, so they have no change. To "
            "compare one model with another, filter each period to just that one."
        )
    return None
