"""Turns a call's resolved arguments into its request, and checks the cases of a log on the way."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from .cases import materialize_log, require_distinct_cases, with_skipped_cases
from .quantile_rows import Pick, gather_quantiles
from .request import LogRequest, Request
from .sample_rows import gather_samples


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
    """Arguments that are resolved against a frame's schema. No row has been read yet.

    A lazy table takes its schema from `unchecked`, and calls `request` once it is collected.
    """

    unchecked: Request
    picks: Mapping[str, Pick]  # what to take from each forecast's quantile rows, by slot

    @property
    def has_case_ids(self) -> bool:
        """Whether the input is a log with `row=`, in which case `request` has to read the rows."""
        return bool(self.unchecked.roles.row)

    def request(self, *, fills_skipped: bool = True, limit: ModelLimit | None = None) -> Request:
        """Return the request, ready to scan, with a log's cases checked for repeats.

        Quantile or sample rows are gathered into one row for each forecast. With `fills_skipped`, a
        case that a model skipped gets a null prediction, and the log is made wide if it can be.
        Tables that neither pair models nor count missing rows can do without that. Raise ValueError
        if there are more models than `limit` allows.
        """
        request = self.unchecked
        if isinstance(request, LogRequest) and self.has_case_ids:
            if request.roles.quantile:
                request = gather_quantiles(request, self.picks)
            elif request.roles.sample:
                request = gather_samples(request, request.roles.sample)
            request = materialize_log(request)
        if limit is not None:
            limit.enforce(request)
        if not (isinstance(request, LogRequest) and self.has_case_ids):
            return request
        if fills_skipped:
            return with_skipped_cases(request)
        require_distinct_cases(request)
        return request
