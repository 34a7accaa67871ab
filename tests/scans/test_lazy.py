"""Lazy tables serialise, and are collected together without a deadlock."""

import io
import pickle
import subprocess
import sys

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import Variant, agrees, assert_tables_match, frames

import polars_regmetrics as rm

TOGETHER = """
import asyncio, polars as pl, polars_regmetrics as rm
async def at_once(tables):
    return await asyncio.gather(*[table.collect_async() for table in tables])
rows = pl.LazyFrame({{"t": [0, 0], "y": [1, 2], "a": [2, 4], "b": [1, 6]}})
tables = [rows.reg.{call} for _ in range({count})]
found = {collect}
print(len(found), set(found["mae"]))
"""
DEFERRED = "rolling('y', 'a', index='t', every=1, period=1, metrics='mae')"


def together(call, count, collect):
    """In a process of its own, since a deadlock cannot be interrupted."""
    program = TOGETHER.format(call=call, count=count, collect=collect)
    return subprocess.check_output([sys.executable, "-c", program], text=True, timeout=200).strip()


@pytest.mark.slow
@pytest.mark.parametrize(
    "collect",
    [
        "pl.collect_all(tables, engine='streaming')",
        "pl.collect_all(tables, engine='in-memory')",
        "asyncio.run(at_once(tables))",
    ],
)
def test_more_deferred_tables_than_polars_has_threads(collect):
    assert together(DEFERRED, 600, f"pl.concat({collect})") == "600 {1.5}"


@pytest.mark.slow
def test_a_thousand_plain_tables_together():
    call = "evaluate('y', ['a', 'b'], by='t', metrics='mae')"
    assert together(call, 1000, "pl.concat(pl.collect_all(tables))") == "2000 {1.5, 2.0}"


ROWS = pl.DataFrame({"t": [0, 0, 1], "y": [1, 2, None], "w": 1})
P90 = rm.error_quantile.with_options(quantile=0.9, accuracy=0.01)


@pytest.mark.parametrize("models", [1, 2, 12])
@pytest.mark.parametrize(
    ("table", "options"),
    [
        (rm.evaluate, {"by": "t", "totals": True, "weights": "w"}),
        (rm.evaluate, {"metrics": ["mae", P90]}),
        (rm.rolling, {"index": "t", "every": 1, "period": 2, "metrics": ["mae", P90]}),
    ],
)
def test_a_lazy_table_goes_there_and_back(table, options, models):
    predicted = [(pl.col("y") + i + 1).alias(f"m{i}") for i in range(models)]
    query = table(ROWS.lazy(), "y", predicted, **options)
    expected = query.collect()
    assert expected["mae"][:models].to_list() == list(range(1, models + 1))
    copies = (
        pl.LazyFrame.deserialize(io.BytesIO(query.serialize())),
        pickle.loads(pickle.dumps(query)),
    )
    for copy in copies:
        assert_tables_match(copy.collect(), expected)


@given(frames(), st.sampled_from([None, "w"]), st.sampled_from([None, "g"]))
def test_a_lazy_table_of_several_models_scores_each_on_its_own_rows(frame, weights, by):
    variants = [Variant(name) for name in ("mae", "r2", "max_error")] + [
        Variant("mape", {"zeros": "drop"})
    ]
    options = {"by": by, "weights": weights, "metrics": [variant.metric for variant in variants]}
    query = frame.lazy().reg.evaluate("y", ["p", "base"], **options)
    assert ("OPAQUE_PYTHON" in query.explain()) == (by is None)
    for row in query.collect().iter_rows(named=True):
        own = frame.filter(pl.col("g").eq_missing(row["g"])) if by else frame
        own = own.with_columns(p=row["model"]).filter(pl.col("w").ne_missing(0) | (weights is None))
        scored = own.drop_nulls(["y", "p", *filter(None, [weights])]).height
        assert (row["n"], row["n_missing"]) == (scored, own.height - scored)
        for variant in variants:
            assert agrees(variant, own, row[variant.name], variant.expected(own, weights), 1e-9)
