"""Lazy tables are collected together without a deadlock."""

import subprocess
import sys

import pytest

TOGETHER = """
import asyncio, polars as pl, polars_regmetrics as rm
rows = pl.LazyFrame({{"t": [0, 0], "y": [1, 2], "a": [2, 4], "b": [1, 6]}})
tables = [rows.reg.{call} for _ in range({count})]
async def gathered():
    return await asyncio.gather(*(table.collect_async() for table in tables))
found = {collect}
print(len(found), set(found["mae"]))
"""
DEFERRED = "rolling('y', 'a', index='t', every=1, period=1, metrics='mae')"


def together(call, count, collect):
    """In a process of its own, since a deadlock cannot be interrupted."""
    program = TOGETHER.format(call=call, count=count, collect=collect)
    return subprocess.check_output([sys.executable, "-c", program], text=True, timeout=200).strip()


@pytest.mark.parametrize("engine", ["streaming", "in-memory"])
def test_more_deferred_tables_than_polars_has_threads(engine):
    collect = f"pl.concat(pl.collect_all(tables, engine={engine!r}))"
    assert together(DEFERRED, 520, collect) == "520 {1.5}"
