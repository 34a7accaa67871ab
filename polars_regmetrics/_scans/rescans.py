"""Repeated scans, checked to see the same rows, which a LazyFrame does not guarantee."""

import math
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import polars as pl

from .._core.engines import collect
from .._partials.score import ACTUAL
from .._requests.request import Request
from .._results.layout import MODEL

# Columns that are computed on the way may be rounded differently at each scan.
_RELATIVE_TOLERANCE = 1e-6
_TOLERANCE_OF_ACTUAL = 1e-12  # as a share of the sum of |actual|


class Rescans:
    """An iterable of a request's rows in batches, which scans them again each time it is used.

    A scan raises ValueError at its end if its rows differ from those of the first scan. Rows that
    cannot change, such as those of a plain DataFrame, are not checked.
    """

    def __init__(self, request: Request) -> None:
        self._request = request
        self._first_fingerprint: list[float] | None = None
        self._subscribers: list[Callable[[pl.DataFrame], None]] = []

    def subscribe(self, reader: Callable[[pl.DataFrame], None]) -> None:
        """Register `reader` to be called with every batch of the next `scan_for_subscribers`."""
        self._subscribers.append(reader)

    def scan_for_subscribers(self) -> None:
        """Scan once, pass each batch to every registered reader, and unregister the readers.

        Nothing is scanned if there is no reader.
        """
        readers, self._subscribers = self._subscribers, []
        if not readers:
            return
        for batch in self:
            for reader in readers:
                reader(batch)

    def __iter__(self) -> Iterator[pl.DataFrame]:
        """Yield the batches, then raise ValueError if the rows differ from the first scan's."""
        if self._request.origin.is_repeatable:
            yield from self._request.batches()
            return
        sums = []
        for batch in self._request.batches():
            sums.append(_fingerprint(batch, self._request))
            yield batch
        fingerprint = [math.fsum(column) for column in zip(*sums, strict=True)]
        self._first_fingerprint = self._first_fingerprint or fingerprint
        if not _fingerprints_match(self._first_fingerprint, fingerprint):
            raise ValueError(
                "the frame gave other rows when it was scanned again, as it may after `head`, "
                "`unique` or a shuffle, or if its files change: `collect` it or `sink_parquet` it "
                "first, with any random columns in it"
            )


@contextmanager
def assert_same_rows(request: Request) -> Iterator[None]:
    """Return a context manager that raises ValueError if the rows change across its block.

    Use it around work that scans many times. It scans once before the block and once after, unless
    the rows are known to be repeatable.
    """
    if request.origin.is_repeatable:
        yield
        return
    scans = Rescans(request)
    deque(scans, maxlen=0)
    try:
        yield
    except Exception:  # changed rows could explain an error, but not an interrupt
        deque(scans, maxlen=0)
        raise
    deque(scans, maxlen=0)


def _fingerprint(batch: pl.DataFrame, request: Request) -> tuple[float, ...]:
    """Return a checksum of a batch: its row count, then one sum for each float column.

    The first sum is of |actual| and the others of |column - actual|, with rows weighted by a hash
    of their group labels. So the sums ignore the order of the rows, but change if values are paired
    differently.
    """
    schema = batch.schema
    groups = [*request.roles.cluster, *request.roles.per]
    labels = [name for name in dict.fromkeys([*request.keys, *groups, MODEL]) if name in schema]
    # The codes of a Categorical may differ between scans.
    label_columns = [
        pl.col(c).cast(pl.String) if schema[c] == pl.Categorical else pl.col(c) for c in labels
    ]
    tag = 1 + sum((column.hash() / 2.0**64 for column in label_columns), pl.lit(0.0))
    numbers = [
        pl.col(name) for name, dtype in schema.items() if dtype == pl.Float64 and name != ACTUAL
    ]
    numbers += [
        pl.col(c).list.mean() for c, dtype in schema.items() if dtype == pl.List(pl.Float64)
    ]
    actual = pl.col(ACTUAL) if ACTUAL in schema else pl.lit(0.0)
    terms = (actual, *(number - actual for number in numbers))
    sizes = {f"{i}": term.abs() for i, term in enumerate(terms)}
    # As columns first, since an aggregate would compute each again at every mention.
    rows = batch.lazy().select(tag=tag, **sizes)
    sums = ((pl.when(pl.col(size) < 1e290).then(size) * pl.col("tag")).sum() for size in sizes)
    return batch.height, *collect(rows.select(sums)).row(0)


def _fingerprints_match(first: list[float], again: list[float]) -> bool:
    """Test whether two scans' checksums agree: equal row counts, and sums equal up to rounding."""
    return first[0] == again[0] and all(
        math.isclose(a, b, rel_tol=_RELATIVE_TOLERANCE, abs_tol=_TOLERANCE_OF_ACTUAL * first[1])
        for a, b in zip(first, again, strict=True)
    )
