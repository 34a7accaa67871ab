"""Turns a call's resolved arguments into its request, and checks the cases of a log on the way."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, TypeAlias

from .argument_reader import ArgumentReader
from .cases import materialize_log, require_distinct_cases, with_marked_cases, with_skipped_cases
from .quantile_rows import Pick, gather_quantiles
from .request import LogRequest, Request
from .sample_rows import gather_samples
from .unnamed_rows import without_unnamed_rows

# What a table needs of the cases that a model of a log skipped. "fill" gives each a null
# prediction, and makes the log wide if it can be. "count" marks the cases, and adds no rows.
Skipped: TypeAlias = Literal["ignore", "count", "fill"]


class ModelLimit(NamedTuple):
    """The largest number of models that a public function accepts, with the function's name."""

    function: str
    most: int

    def enforce(self, request: Request) -> None:
        """Raise ValueError if the request has more than `most` models."""
        if (count := len(request.models())) > self.most:
            raise ValueError(
                f"`{self.function}` takes up to {self.most} models, got {count:,}: shortlist them "
                "with `evaluate`"
            )


@dataclass(frozen=True)
class Draft:
    """Arguments that are resolved against a frame's schema, before its rows are read.

    A lazy table takes its schema from `unchecked`, whose frame may have no rows, and calls
    `request` once it is collected.
    """

    unchecked: Request
    reader: ArgumentReader
    picks: Mapping[str, Pick]  # what to take from each forecast's quantile rows, by slot

    @property
    def is_lazy(self) -> bool:
        """Whether the user passed a LazyFrame."""
        return self.reader.frame.is_lazy

    @property
    def has_model_names(self) -> bool:
        """Whether the input is a log with a column that names the models, which may have nulls."""
        return self.unchecked.layout.models is None

    @property
    def target_count(self) -> int:
        """The number of targets, which is how often the request holds each row of the frame."""
        return len(self.reader.targets) or 1

    @property
    def has_case_ids(self) -> bool:
        """Whether the input is a log with `row=`, in which case `request` has to read the rows."""
        return bool(self.unchecked.roles.row)

    def unchecked_rows(self) -> Request:
        """Return `unchecked` with the frame's rows, even those of a log that name no model."""
        reader = self.reader
        frame, origin = reader.frame.read(reader.inputs)
        is_repeatable = origin.is_repeatable and not reader.computed
        origin = replace(origin, is_repeatable=is_repeatable, copies=self.target_count)
        return replace(self.unchecked, rows=reader.narrow(frame), origin=origin)

    def request(self, *, skipped: Skipped = "fill", limit: ModelLimit | None = None) -> Request:
        """Return the request, ready to scan, with a log's cases checked for repeats.

        Quantile or sample rows are gathered into one row for each forecast. Raise ValueError if
        there are more models than `limit` allows.
        """
        request = self.unchecked_rows()
        if isinstance(request, LogRequest):
            request = self._predictions(request)
        if limit is not None:
            limit.enforce(request)
        if not (isinstance(request, LogRequest) and self.has_case_ids):
            return request
        if skipped == "ignore" or not request.models():
            require_distinct_cases(request)
            return request
        return with_skipped_cases(request) if skipped == "fill" else with_marked_cases(request)

    def _predictions(self, log: LogRequest) -> LogRequest:
        """Return a log with a row for each prediction of a named model, stored if it has cases."""
        if self.has_case_ids and not (log.roles.quantile or log.roles.sample):
            log = materialize_log(log)  # first, so that the user's frame is scanned only once
        if self.has_model_names:
            log = without_unnamed_rows(log, self.target_count)
        if log.roles.quantile:
            log = materialize_log(gather_quantiles(log, self.picks))
        elif log.roles.sample:
            log = materialize_log(gather_samples(log, log.roles.sample))
        return log.with_models() if self.has_case_ids else log
