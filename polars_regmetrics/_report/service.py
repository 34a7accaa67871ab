"""Which rows each model was due to predict: versions take cases over from each other."""

from dataclasses import replace
from typing import Any, NamedTuple

import polars as pl

from .._core.engines import collect
from .._core.population import count_of
from .._requests.pairing import require_wide
from .._requests.request import LogRequest, Request, WideRequest, model_column, wide_sources
from .._results.layout import MODEL
from .._scans.buckets import Span
from .._scans.windows import Windows


class Stint(NamedTuple):
    """The time in which a model made predictions. Each time is a Series of one value."""

    first: pl.Series
    last: pl.Series
    first_period: Any
    last_period: Any


class Service:
    """The models of a report as one wide `request`, and when each of them served.

    A model is replaced if it stopped, and one that began later went on. Without an index there are
    no `stints`, and none is replaced.
    """

    def __init__(self, request: Request, every: Span | None) -> None:
        has_own_rows = isinstance(request, LogRequest) and not request.roles.row
        self.request = (
            _one_case_a_row(request)
            if has_own_rows and every is not None and request.models()
            else require_wide(request, "report")
        )
        models = self.request.models()
        self.predicts = {model: _predicts(self.request, model) for model in models}
        self.stints = {} if every is None else self._find_stints(every)
        self.successors = {
            model: max(
                later, key=lambda m: (self.stints[m].last_period, self.stints[m].first_period)
            )
            for model, stint in self.stints.items()
            if (later := [m for m, other in self.stints.items() if _follows(other, stint)])
        }
        spans = {(stint.first_period, stint.last_period) for stint in self.stints.values()}
        serve_together = len(spans) == 1 and len(self.stints) > 1
        if serve_together or request.baseline is not None:
            require_wide(request, "report")  # they have to be paired

    @property
    def handover(self) -> tuple[str, str] | None:
        """The model that was replaced last, and its successor; or None."""
        if not self.successors:
            return None
        old = max(self.successors, key=lambda model: self.stints[model].last_period)
        return old, self.successors[old]

    def due_rows(self) -> dict[str, pl.Expr]:
        """Return for each model whether it should have predicted a row that another model did.

        It should not before it began, or once it was replaced. Nor should a model that shares at
        most half of its rows with others, such as a canary.
        """
        is_shared = pl.sum_horizontal(self.predicts.values()) > 1
        rows = self.request.rows.with_columns(is_shared.alias(":shared"))
        is_mostly_shared = collect(
            rows.select(
                (2 * count_of(predicts & pl.col(":shared")) > count_of(predicts)).alias(model)
                for model, predicts in self.predicts.items()
            )
        )
        due = {model: pl.lit(is_mostly_shared[model].item()) for model in self.predicts}
        for model, stint in self.stints.items():
            time = pl.col(str(self.request.roles.index))
            due[model] &= (time >= pl.lit(stint.first).first()).fill_null(True)
            if model in self.successors:
                due[model] &= (time <= pl.lit(stint.last).first()).fill_null(True)
        return due

    def _find_stints(self, every: Span) -> dict[str, Stint]:
        index = str(self.request.roles.index)
        times = [pl.when(predicts).then(index) for predicts in self.predicts.values()]
        ends = collect(
            self.request.rows.select(
                end.alias(f"{i} {name}")
                for i, time in enumerate(times)
                for name, end in [("first", time.min()), ("last", time.max())]
            )
        )
        bucket = Windows(self.request.sources[index], every, None).bucket
        periods = ends.select(bucket(pl.col(name)).alias(name) for name in ends.columns)
        return {
            model: Stint(*ends[:, 2 * i : 2 * i + 2], *periods.row(0)[2 * i : 2 * i + 2])
            for i, model in enumerate(self.predicts)
            if ends[f"{i} first"].count()
        }


def _follows(new: Stint, old: Stint) -> bool:
    return bool(new.first_period > old.first_period and new.last_period > old.last_period)


def _predicts(request: Request, model: str) -> pl.Expr:
    return pl.any_horizontal(
        pl.lit(False),
        *(request.lookup(model)(slot).is_not_null() for slot in request.model_slots),
    )


def _one_case_a_row(log: Request) -> WideRequest:
    """Return a log without `row=` as a wide request, in which no two models share a row."""
    models = log.models()
    columns = {
        model_column(slot, model): pl.when(pl.col(MODEL) == model).then(slot)
        for model in models
        for slot in log.model_slots
    }
    return log.recast(
        WideRequest,
        rows=log.rows.select(*log.shared_columns(), **columns),
        layout=replace(log.layout, models=models),
        sources=wide_sources(log, models),
    )
