"""The step from a call's resolved arguments to its request, in which a log is checked."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from .cases import materialize_log, require_distinct_cases, with_skipped_cases
from .quantile_rows import Pick, gather_quantiles
from .request import LogRequest, Request
from .sample_rows import gather_samples


class ModelLimit(NamedTuple):
    """The most models that a function takes."""

    function: str
    most: int

    def enforce(self, request: Request) -> None:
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
    def names_cases(self) -> bool:
        """Whether it is a log with `row=`, so that `request` reads its rows."""
        return bool(self.unchecked.roles.row)

    def request(self, *, fills_skipped: bool = True, limit: ModelLimit | None = None) -> Request:
        """The request, with a log's cases checked and any quantile or sample rows gathered.

        Tables that neither pair models nor count missing rows can do without `fills_skipped`.
        """
        request = self.unchecked
        if isinstance(request, LogRequest) and self.names_cases:
            if request.roles.quantile:
                request = gather_quantiles(request, self.picks)
            elif request.roles.sample:
                request = gather_samples(request, request.roles.sample)
            request = materialize_log(request)
        if limit is not None:
            limit.enforce(request)
        if not (isinstance(request, LogRequest) and self.names_cases):
            return request
        if fills_skipped:
            return with_skipped_cases(request)
        require_distinct_cases(request)
        return request
