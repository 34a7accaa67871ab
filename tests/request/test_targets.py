"""Several targets give what each gives alone, and are never pooled."""

import io

import polars as pl
import pytest
from support import assert_tables_match, quietly, sample

import polars_regmetrics as rm


def target(name, seed, size):
    own = sample(200, seed).select(
        pl.col("y").alias(name), (pl.col("p", "base", "lo", "hi")).name.prefix(f"{name}_")
    )
    return own.select(pl.all() * size)


FRAME = sample(200).select("g", "w", "t", *target("area", 1, 1), *target("cost", 2, 1000))
FRAME = FRAME.with_columns(pl.col("cost").cast(pl.Int64), day=pl.col("t") // 10)
TARGETS, MODELS = ["cost", "area"], ["{target}_p", "{target}_base"]
CALLS = {
    "evaluate": lambda y, m: (
        FRAME.lazy().reg.evaluate(y, m, by="g", weights="w", confidence=0.9, totals=True).collect()
    ),
    "summarize": lambda y, m: FRAME.reg.summarize(y, m, by="g").evaluate(totals=True),
    "compare": lambda y, m: FRAME.reg.compare(y, m[:1], baseline=m[1], by="g").drop("p_adjusted"),
    "rank": lambda y, m: FRAME.reg.rank(y, m, by="g", per="day"),
    "pairwise": lambda y, m: FRAME.reg.rank(y, m, pairwise=True),
    "check": lambda y, m: FRAME.reg.check(
        y, m[1:], baseline=m[0], by="g", limits={"r2": 0}
    ).table.drop("reason"),
    "stored gate": lambda y, m: (
        FRAME.reg.summarize(y, m, by="day")
        .check(baseline=m[1], cluster="day", by=[])
        .table.drop("reason")
    ),
    "rolling": lambda y, m: FRAME.reg.rolling(y, m, index="day", period=None, every=5),
    "monitor": lambda y, m: FRAME.reg.monitor(
        y, m, index="day", every=1, reference=(0, 15), by="g"
    ).drop("threshold", "status", "reason"),
}


@pytest.mark.parametrize("call", CALLS)
def test_each_target_gets_what_it_would_alone(call):
    table = quietly(CALLS[call], TARGETS, MODELS)
    assert table.columns[0] == "target"
    assert table["target"].unique(maintain_order=True).to_list() == ["area", "cost"]
    for name in TARGETS:
        alone = quietly(CALLS[call], name, [model.format(target=name) for model in MODELS])
        own = table.filter(target=name).drop("target")
        own = own.with_columns(
            pl.col("model").str.replace("{target}", name, literal=True), pl.col("^level$") - 1
        )
        assert_tables_match(own, alone, 1e-6)


def test_column_options_are_filled_in_too():
    metric = rm.coverage.with_options(lower="{target}_lo", upper="{target}_hi")
    table = FRAME.reg.evaluate(TARGETS, "{target}_p", metrics=metric)
    expected = [FRAME.select(rm.coverage(y, f"{y}_lo", f"{y}_hi")).item() for y in sorted(TARGETS)]
    assert table["coverage"].to_list() == pytest.approx(expected)


def test_per_target_averages_their_scores():
    table = FRAME.reg.evaluate(TARGETS, "{target}_p", per="target", metrics="r2")
    scores = [FRAME.select(rm.r2(y, f"{y}_p")).item() for y in TARGETS]
    assert table.rows() == [(2, 400, 0, pytest.approx(sum(scores) / 2))]


def test_a_stored_summary_keeps_them_apart():
    file = io.BytesIO()
    FRAME.reg.summarize(TARGETS, "{target}_p", by="g").write_parquet(file)
    summary = rm.read_summary(io.BytesIO(file.getvalue()))
    assert_tables_match(
        summary.evaluate([], totals=True), FRAME.reg.evaluate(TARGETS, "{target}_p", totals=True)
    )
    with pytest.raises(ValueError, match="pick one first"):
        rm.explain_change(summary, summary)
    assert rm.explain_change(*[summary.filter(target="area")] * 2, by="g")["difference"].sum() == 0


def test_a_log_with_several_targets():
    log = pl.concat(
        FRAME.select("t", *TARGETS, m=pl.lit(m), **{f"{y}_x": f"{y}_{m}" for y in TARGETS})
        for m in ("p", "base")
    )
    found = log.reg.compare(TARGETS, rm.long("{target}_x", model="m", row="t"), baseline="base")
    assert_tables_match(
        found.drop("model"), FRAME.reg.compare(TARGETS, MODELS[0], baseline=MODELS[1])
    )


def test_one_bad_target_fails_the_gate_by_name():
    frame = FRAME.with_columns(area_p=pl.col("area_base") + 5)
    outcome = frame.reg.check(TARGETS, MODELS[0], baseline=MODELS[1], by="g")
    assert "fail  baseline, in target='area': rmse" in str(outcome)
    assert outcome.table.filter(status="fail")["target"].unique().to_list() == ["area"]


def test_a_list_of_one_actual_is_as_it_was_and_a_missing_column_is_named():
    assert FRAME.reg.evaluate(["area"], "area_p").columns[0] == "n"
    assert FRAME.reg.evaluate(["area"], "{target}_p").columns[0] == "target"
    with pytest.raises(pl.exceptions.ColumnNotFoundError, match="cost_x"):
        FRAME.reg.evaluate(TARGETS, "{target}_x")
