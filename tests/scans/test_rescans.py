"""Lazy frames whose rows differ between scans, and tables that are reduced in batches."""

import itertools

import numpy as np
import polars as pl
import pytest
from support import assert_tables_match, quietly, sample

import polars_regmetrics as rm

FRAME = sample(600).with_columns(day=pl.col("t") // 20)
CALLS = {
    "intervals": lambda f: f.reg.evaluate("y", ["p", "base"], by="g", confidence=0.9).collect(),
    "totals of units": lambda f: f.reg.evaluate("y", "p", by="g", per="day", totals=True).collect(),
    "compare": lambda f: f.reg.compare("y", "p", baseline="base", by="g", weights="w"),
    "rank": lambda f: f.reg.rank("y", ["p", "base"], by="g"),
    "check": lambda f: f.reg.check("y", "p", baseline="base", by="g").table,
    "calibration": lambda f: f.reg.calibration("y", "p", cluster="day"),
    "lift": lambda f: f.reg.lift("y", "p"),
    "decompose": lambda f: f.reg.decompose("y", "p", by="g"),
    "concentration": lambda f: f.reg.concentration("y", "p"),
    "segments": lambda f: f.reg.compare_segments("y", "p", by="g"),
    "search": lambda f: f.reg.worst_segments("y", "p", features="q"),
    "change": lambda f: rm.explain_change(FRAME, f, "y", "p", by="g", cluster="day"),
    "report": lambda f: f.reg.report("y", "p", metrics="mae").findings,
}
CHANGES = {
    "other rows": lambda rows, seed: rows.sample(500, seed=seed),
    "one row fewer": lambda rows, seed: rows[seed:],
    "other pairs": lambda rows, seed: rows.with_columns(pl.col("p").shuffle(seed)),
}


def changing(change, rows=FRAME):
    """A lazy frame that is changed anew at each scan, and a count of those scans."""
    scans = itertools.count()
    return pl.defer(lambda: change(rows, next(scans)), schema=rows.schema), scans


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("call", CALLS)
def test_rows_that_differ_between_scans_are_refused(call, change):
    with pytest.raises(ValueError, match="`collect` it or `sink_parquet` it"):
        quietly(CALLS[call], changing(CHANGES[change])[0])


def test_so_are_keys_that_differ_and_a_random_argument():
    frame, _ = changing(lambda rows, seed: rows.with_columns(pl.col("g").shuffle(seed)))
    with pytest.raises(ValueError, match="scanned again"):
        CALLS["compare"](frame)
    with pytest.raises(ValueError, match="scanned again"):
        FRAME.reg.compare("y", pl.col("p").shuffle(), baseline="base")


@pytest.mark.parametrize("call", CALLS)
def test_another_order_and_other_rounding_are_fine(call):
    def reordered(rows, seed):
        return rows.sample(fraction=1, shuffle=True, seed=seed).with_columns(
            pl.col("base") * (1 + seed * 1e-15)
        )

    found, expected = (quietly(CALLS[call], f) for f in (changing(reordered)[0], FRAME.lazy()))
    assert_tables_match(found, expected, 1e-6)


@pytest.mark.parametrize(
    "call",
    [
        lambda f: f.reg.evaluate("y", ["p", "base"], by="g", totals=True).collect(),
        lambda f: f.reg.evaluate("y", "p", metrics="median_ae", confidence=0.9).collect(),
        lambda f: f.reg.evaluate("y", ["p", "base"], cluster="day", confidence=0.9).collect(),
        lambda f: f.reg.compare("y", "p", baseline="base", by="g", cluster="day"),
        lambda f: f.reg.rank("y", ["p", "base"], by="g", cluster="day"),
        lambda f: f.reg.evaluate(
            "y", "p", by="g", cluster="day", confidence=0.9, totals=True
        ).collect(),
        lambda f: f.reg.summarize("y", ["p", "base"], by="g"),
    ],
)
def test_plain_tables_medians_and_clusters_take_one_scan(call):
    frame, scans = changing(CHANGES["other rows"])
    quietly(call, frame)
    assert next(scans) == 1


GAPPY = FRAME.with_columns(pl.when(pl.col("t") % 50 > 0).then("p"))
GATES = {
    "wide": (GAPPY, ["p", "hi"]),
    "with a NaN": (GAPPY.with_columns(pl.col("p").fill_null(np.nan)), "p"),
    "long": (
        GAPPY.unpivot(["p", "base"], index=["t", "y", "g", "day"]),
        rm.long("value", model="variable", row="t"),
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("form", GATES)
@pytest.mark.parametrize("limits", [{"mae": 1, "bias": (-0.1, 0.1)}, {"r2": 0.99, "pearson": 0.99}])
@pytest.mark.parametrize(("cluster", "most"), [("day", 1), (None, 2)])
def test_a_gate_takes_one_scan_with_clusters_and_two_without(form, limits, cluster, most):
    rows, predicted = GATES[form]
    frame, scans = changing(lambda rows, _: rows, rows)
    rules = {"baseline": "base", "limits": limits, "by": "g", "cluster": cluster}
    table = frame.reg.check("y", predicted, **rules).table
    assert next(scans) == (1 if form == "long" else most)
    assert_tables_match(table, rows.reg.check("y", predicted, **rules).table)


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("cluster", [None, "day"])
def test_small_batches_give_the_same(monkeypatch, weights, cluster):
    frame = FRAME.with_columns(
        pl.when(pl.col("t") % 170 > 2).then("p"), pl.when(pl.col("t") < 480).then("base")
    ).lazy()
    options = {"by": "g", "weights": weights, "cluster": cluster}

    def tables():
        yield frame.reg.evaluate("y", ["p", "base"], confidence=0.9, **options).collect()
        yield frame.reg.rank("y", ["p", "base", "lo"], **options)
        yield frame.reg.check("y", "base", baseline="p", **options).table.drop("reason")

    expected = quietly(list, tables())
    monkeypatch.setattr("polars_regmetrics._queries.batches.BATCH_ROWS", 130)
    monkeypatch.setattr("polars_regmetrics._queries.batches._WAITING_BYTES", 0)
    for found, table in zip(quietly(list, tables()), expected, strict=True):
        assert_tables_match(found, table, 1e-6)


def test_few_clusters_in_very_many_segments_stay_apart(monkeypatch):
    options = {"by": "g", "cluster": "day", "weights": "w", "confidence": 0.9}
    expected = FRAME.reg.evaluate("y", ["p", "base"], **options)
    monkeypatch.setattr("polars_regmetrics._scans.sample.MAX_CLUSTERS", 50)
    monkeypatch.setattr("polars_regmetrics._queries.batches.BATCH_ROWS", 130)
    monkeypatch.setattr("polars_regmetrics._queries.batches._WAITING_BYTES", 0)
    assert_tables_match(
        FRAME.lazy().reg.evaluate("y", ["p", "base"], **options).collect(), expected, 1e-6
    )


@pytest.mark.parametrize("max_clusters", [10, 50])  # seen in the first batch, and only later
def test_too_many_clusters_take_scans_that_must_agree(monkeypatch, max_clusters):
    monkeypatch.setattr("polars_regmetrics._scans.sample.MAX_CLUSTERS", max_clusters)
    monkeypatch.setattr("polars_regmetrics._queries.batches.BATCH_ROWS", 50)
    frame, _ = changing(CHANGES["other pairs"])
    with pytest.raises(ValueError, match="scanned again"):
        frame.reg.compare("y", "p", baseline="base", cluster="t")


def test_a_gate_on_a_tallied_quantile_compares_its_scans_with_clusters_too():
    frame, _ = changing(CHANGES["other pairs"])
    metric = rm.error_quantile.with_options(quantile=0.5, accuracy=0.01)
    with pytest.raises(ValueError, match="scanned again"):
        frame.reg.check("y", "p", baseline="base", metric=metric, cluster="day")


def test_too_many_models_are_refused_before_their_cases_are_paired():
    log = pl.DataFrame({"m": np.arange(1002) // 2, "id": 0, "y": 0, "p": 1})
    with pytest.raises(ValueError, match="up to 500 models, got 501"):
        log.reg.rank("y", rm.long("p", model="m", row="id"))


@pytest.mark.parametrize("dtype", [pl.Datetime("ns"), pl.Duration("ns"), pl.Time])
def test_keys_come_back_from_the_gate_as_they_went_in(dtype):
    frame = FRAME.with_columns((pl.col("t") % 2 + 1).cast(dtype))
    table = frame.reg.check("y", "p", baseline="base", by="t").table.filter(level=1)
    assert (table["t"].dtype, table["t"].to_physical().to_list()) == (dtype, [1, 2])


@pytest.mark.parametrize("per", [None, "day"])
def test_an_interrupt_stops_a_gate_without_another_scan(monkeypatch, per):
    frame, scans = changing(lambda rows, _: rows)
    at_interrupt = []

    def interrupt(*_):
        at_interrupt.append(next(scans))
        raise KeyboardInterrupt("in the data rule")

    monkeypatch.setattr("polars_regmetrics._gate.data_rule.rule_rows", interrupt)
    with pytest.raises(KeyboardInterrupt, match="in the data rule"):
        frame.reg.check("y", "p", baseline="base", per=per)
    assert next(scans) == at_interrupt[0] + 1


@pytest.mark.parametrize(("stores", "scans"), [(180, 1), (220, 5)])
def test_clusters_stay_apart_up_to_about_the_limit(monkeypatch, stores, scans):
    """Past it come a scan by segment, two that count the clusters and one that pools them."""
    monkeypatch.setattr("polars_regmetrics._scans.sample.MAX_CLUSTERS", 40_000)
    case = pl.int_range(stores * 200)
    rows = pl.select(store=case // 200, day=case % 200, y=case % 7, p=case % 5)
    frame, counter = changing(lambda rows, _: rows, rows)
    frame.reg.evaluate("y", "p", cluster=["store", "day"], confidence=0.9).collect()
    assert next(counter) == scans
