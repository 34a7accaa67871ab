"""Rows in batches, and results merged as they come.

Polars' streaming `group_by` holds its input back once the groups are many. Batches bound that.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from threading import BoundedSemaphore
from typing import TypeVar

import polars as pl

BATCH_ROWS = 1_000_000
_BATCH_VALUES = 8_000_000
_VALUES_PER_LIST = 32  # a guess at the values in a list
_WAITING_BYTES = 16_000_000
# Polars has 512 threads that may block. A stream needs two, and each `collect_async` holds one. If
# hundreds of those all waited for a stream, none would finish. So further scans do not stream.
_STREAMS = BoundedSemaphore(128)

Batch = TypeVar("Batch")
Part = TypeVar("Part")


def batches(rows: pl.LazyFrame, min_rows: int, memory_factor: int) -> Iterator[pl.DataFrame]:
    """Of at `least` that many rows. Without rows there is one empty batch.

    `cost` is how many times the usual memory the work takes.
    """
    schema = rows.collect_schema()
    width = sum(_VALUES_PER_LIST if dtype.is_nested() else 1 for dtype in schema.dtypes())
    size = max(min_rows, min(BATCH_ROWS // memory_factor, _BATCH_VALUES // width + 1))
    slices = _stream_slices(rows, size)
    yield next(slices, pl.DataFrame(schema=schema))
    yield from slices


def _stream_slices(rows: pl.LazyFrame, size: int) -> Iterator[pl.DataFrame]:
    if not _STREAMS.acquire(blocking=False):
        yield from rows.collect(engine="streaming").iter_slices(size)
        return
    try:
        yield from rows.collect_batches(chunk_size=size, engine="streaming")
    finally:
        _STREAMS.release()


def map_two_at_a_time(work: Callable[[Batch], Part], rows: Iterable[Batch]) -> Iterator[Part]:
    """The work on each batch, two at a time: a query leaves cores idle as it starts and ends."""
    with ThreadPoolExecutor(2) as pool:
        running: deque[Future[Part]] = deque()
        for batch in rows:
            running.append(pool.submit(work, batch))
            if len(running) == 2:
                yield running.popleft().result()
        yield running.pop().result()


def merge_as_they_come(
    parts: Iterable[Part], merge: Callable[[list[Part]], Part], size: Callable[[Part], float]
) -> Part:
    """The parts as one. They are merged whenever many bytes have gathered."""
    waiting: list[Part] = []
    added_bytes = 0.0
    for part in parts:
        added_bytes += size(part) if waiting else 0
        waiting.append(part)
        if added_bytes > max(_WAITING_BYTES, size(waiting[0])):
            waiting = [merge(waiting)]
            added_bytes = 0
    return merge(waiting) if len(waiting) > 1 else waiting[0]
