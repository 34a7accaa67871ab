"""Reads rows in batches, and merges the batches' results as they arrive.

Polars' streaming `group_by` buffers its input once the groups are many. Batches bound that memory.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from threading import BoundedSemaphore
from typing import TypeVar

import polars as pl

BATCH_ROWS = 1_000_000
_BATCH_VALUES = 8_000_000
_VALUES_PER_LIST = 32  # the assumed length of a list, for sizing batches
_WAITING_BYTES = 16_000_000
# Polars has 512 threads that may block. A stream needs two, and each `collect_async` holds one. If
# hundreds of those all waited for a stream, none would finish. So further scans do not stream.
_STREAMS = BoundedSemaphore(128)

Batch = TypeVar("Batch")
Part = TypeVar("Part")


def batches(rows: pl.LazyFrame, min_rows: int, memory_factor: int) -> Iterator[pl.DataFrame]:
    """Yield the rows as consecutive DataFrames of bounded size, or one empty one if there are none.

    The batch size is at least `min_rows`. Above that it shrinks for wide rows, and with
    `memory_factor`: how many times the usual memory the work on a batch takes.
    """
    schema = rows.collect_schema()
    width = sum(_VALUES_PER_LIST if dtype.is_nested() else 1 for dtype in schema.dtypes())
    size = max(min_rows, min(BATCH_ROWS // memory_factor, _BATCH_VALUES // width + 1))
    slices = _stream_slices(rows, size)
    yield next(slices, pl.DataFrame(schema=schema))
    yield from slices


def _stream_slices(rows: pl.LazyFrame, size: int) -> Iterator[pl.DataFrame]:
    """Yield the rows as DataFrames of `size` rows, streaming them if possible.

    If too many streams are already open, all the rows are collected first and then sliced.
    """
    if not _STREAMS.acquire(blocking=False):
        yield from rows.collect(engine="streaming").iter_slices(size)
        return
    try:
        yield from rows.collect_batches(chunk_size=size, engine="streaming")
    finally:
        _STREAMS.release()


def map_two_at_a_time(work: Callable[[Batch], Part], rows: Iterable[Batch]) -> Iterator[Part]:
    """Yield `work(batch)` for each batch in order, running two at a time in threads.

    A single query leaves cores idle as it starts and ends. There must be at least one batch.
    """
    rows = iter(rows)
    waiting = deque(islice(rows, 2))
    if len(waiting) == 1:
        yield work(waiting.pop())
        return
    with ThreadPoolExecutor(2) as pool:
        running: deque[Future[Part]] = deque()
        for batch in chain((waiting.popleft() for _ in range(2)), rows):
            running.append(pool.submit(work, batch))
            if len(running) == 2:
                yield running.popleft().result()
        yield running.pop().result()


def merge_as_they_come(
    parts: Iterable[Part], merge: Callable[[list[Part]], Part], size: Callable[[Part], float]
) -> Part:
    """Return all the parts merged into one by `merge`. There must be at least one part.

    To bound memory, the waiting parts are merged whenever their `size` in bytes grows large.
    """
    waiting: list[Part] = []
    added_bytes = 0.0
    for part in parts:
        added_bytes += size(part) if waiting else 0
        waiting.append(part)
        if added_bytes > max(_WAITING_BYTES, size(waiting[0])):
            waiting = [merge(waiting)]
            added_bytes = 0
    return merge(waiting) if len(waiting) > 1 else waiting[0]
