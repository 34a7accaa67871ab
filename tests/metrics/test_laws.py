"""Laws that hold for every metric."""

import math

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import (
    CATALOG,
    FORMULAS,
    VARIANTS,
    Variant,
    agrees,
    all_formulas_in_batches,
    assert_tables_match,
    both_engines,
    every_formula,
    frames,
    same,
    sample,
    slow_beyond_one_of_each_kind,
    weighted_or_not,
)

import polars_regmetrics as rm

maybe_weights = st.sampled_from([None, "w"])


def value(variant, frame, weights=None):
    return frame.select(variant.expr(weights)).item()


def with_first(frame, **values):
    first = pl.col("t") == frame["t"][0]
    return frame.with_columns(
        pl.when(first).then(v).otherwise(name).alias(name) for name, v in values.items()
    )


@pytest.mark.slow
@all_formulas_in_batches
@given(frames(), maybe_weights, st.data())
def test_row_order_is_irrelevant_and_the_range_holds(variants, frame, weights, data):
    shuffled = frame[data.draw(st.permutations(range(frame.height)), label="order")]
    for variant in variants:
        result, traits = value(variant, frame, weights), CATALOG[variant.name]
        assert agrees(variant, frame, value(variant, shuffled, weights), result, 1e-9), variant
        if result is not None and not math.isnan(result):
            assert traits["lowest"] <= result <= traits["highest"], variant


@pytest.mark.slow
@all_formulas_in_batches
@given(frames(), st.sampled_from([1e-100, 0.1, 0.7, 1e100]))
def test_integer_weights_equal_repeats_at_any_scale(variants, frame, factor):
    frame = frame.with_columns(w=pl.col("w").ceil().cast(pl.UInt8))
    repeated = frame[[i for i, times in enumerate(frame["w"]) for _ in range(times or 0)]]
    for variant in variants:
        weighted, scaled = (value(variant, frame, w) for w in ("w", pl.col("w") * factor))
        assert agrees(variant, frame, scaled, weighted, rel=1e-9), variant
        if variant.name != "adjusted_r2":  # its n counts rows
            assert agrees(variant, frame, weighted, value(variant, repeated), rel=1e-9), variant


@slow_beyond_one_of_each_kind(FORMULAS)
@weighted_or_not
def test_a_row_left_out_equals_no_row_however_bad_it_is(variant, weights):
    frame = sample(20)
    expected = value(variant, frame[1:], weights)
    ways = [{column: None} for column in variant.columns]
    ways += [{"w": None}, {"w": 0.0}] if weights else []
    for junk in (math.nan, math.inf, -5.0, 1e12):
        spoiled = with_first(frame, **dict.fromkeys([*variant.columns, "w"], junk))
        for way in ways:
            assert same(value(variant, with_first(spoiled, **way), weights), expected), way


@every_formula
@weighted_or_not
@both_engines
def test_no_rows_give_null(variant, weights, engine):
    for frame in (sample().clear(), sample().with_columns(y=None)):
        assert frame.lazy().select(variant.expr(weights)).collect(engine=engine).item() is None


@slow_beyond_one_of_each_kind(FORMULAS)
@weighted_or_not
@both_engines
@pytest.mark.parametrize("rows", [1, 12], ids=["alone", "among good rows"])
def test_bad_data_spoils_its_own_group_alone(variant, weights, engine, rows):
    faults = [(c, bad) for c in variant.columns for bad in (math.nan, math.inf, -math.inf)]
    faults += [("w", bad) for bad in (-0.01, math.inf, math.nan) if weights]
    if variant.name == "coverage":  # a one-sided interval is no fault
        faults = [fault for fault in faults if fault not in (("lo", -math.inf), ("hi", math.inf))]
    good = sample(12)
    groups = [with_first(good[:rows], **{column: bad}) for column, bad in faults] + [good]
    frame = pl.concat(group.with_columns(g=i) for i, group in enumerate(groups))
    table = frame.lazy().group_by("g").agg(variant.expr(weights)).collect(engine=engine)
    *spoiled, clean = table.sort("g")[variant.name]
    assert same(clean, variant.expected(good, weights))
    for (column, bad), result in zip(faults, spoiled, strict=True):
        may_be_infinite = math.isinf(bad) and column != "w"
        assert result is not None, (column, bad)
        assert math.isnan(result) or (may_be_infinite and math.isinf(result)), (column, bad)


@slow_beyond_one_of_each_kind(FORMULAS)
@weighted_or_not
@both_engines
def test_every_context_gives_the_value_of_the_filtered_frame(variant, weights, engine):
    frame = with_first(sample(24), y=None).with_columns(g=pl.col("t") // 8)
    expr, lazy = variant.expr(weights), frame.lazy()
    by_group = [value(variant, frame[i : i + 8], weights) for i in (0, 8, 16)]
    trailing = [value(variant, frame[max(i - 7, 0) : i + 1], weights) for i in range(24)]
    for query, expected in [
        (lazy.group_by("g", maintain_order=True).agg(expr), by_group),
        (lazy.group_by_dynamic("t", every="8i").agg(expr), by_group),
        (lazy.with_columns(expr.over("g")), [v for v in by_group for _ in range(8)]),
        (lazy.with_columns(expr), [value(variant, frame, weights)] * 24),
        (lazy.rolling("t", period="8i").agg(expr), trailing),
    ]:
        results = query.collect(engine=engine)[variant.name]
        assert all(same(a, b, rel=1e-9) for a, b in zip(results, expected, strict=True))


@slow_beyond_one_of_each_kind(VARIANTS)
@weighted_or_not
def test_a_list_or_a_selector_equals_its_columns_one_by_one(variant, weights):
    frame = with_first(sample(24), p=None).with_columns(y2=pl.col("y") + 1, p2="base")
    cases = {"actual": ["y", "y2"]}
    if not variant.options.keys() & {"lower", "quantiles"}:
        cases["predicted"] = ["p", "p2"]
    for role, names in cases.items():
        alone = [variant.expr(weights, **{role: n}).alias(f"{n}_{variant.name}") for n in names]
        for several in (names, pl.selectors.starts_with(names[0])):
            together = variant.expr(weights, **{role: several})
            assert_tables_match(frame.select(together), frame.select(alone))
        groups = frame.lazy().group_by("g")
        assert_tables_match(*(groups.agg(e).sort("g").collect() for e in (together, alone)))


@pytest.mark.parametrize(
    ("variant", "fault"),
    [
        (Variant("msle"), {"y": -1.0}),
        (Variant("rmsle"), {"p": -1.0}),
        (Variant("rmsle"), {"y": -2.0, "p": -3.0}),
        (Variant("poisson_deviance"), {"p": 0.0}),
        (Variant("poisson_deviance"), {"y": -1.0}),
        (Variant("gamma_deviance"), {"y": 0.0}),
        (Variant("mase", {"scale": "scale"}), {"scale": -1.0}),
        (Variant("pinball", {"quantile": "q"}), {"q": 90.0}),
        (Variant("coverage", {"lower": "lo", "upper": "hi"}), {"lo": 99.0}),
        (Variant("interval_score", {"lower": "lo", "upper": "hi", "level": 0.9}), {"lo": 99.0}),
        (Variant("skill", {"baseline": "base", "metric": "rmsle"}), {"base": -2.0}),
    ],
    ids=str,
)
def test_a_value_outside_the_domain_gives_nan(variant, fault):
    assert math.isnan(value(variant, with_first(sample(), **fault)))


errors = st.lists(st.integers(-1000, 1000), min_size=1, max_size=30)


@given(errors)
def test_rmse_lies_between_mae_and_root_n_times_mae(errors):
    mae, mse, rmse = (
        pl.DataFrame({"y": errors})
        .select(metric("y", 0) for metric in (rm.mae, rm.mse, rm.rmse))
        .row(0)
    )
    assert mae <= rmse * (1 + 1e-15)
    assert rmse <= math.sqrt(len(errors)) * mae * (1 + 1e-15)
    assert same(rmse**2, mse, rel=1e-15)


@given(st.floats(1, 1e9), st.floats(0.01, 0.99))
def test_rmsle_punishes_an_underestimate_more(y, share):
    under, over = (pl.select(rm.rmsle(y, y + sign * share * y)).item() for sign in (-1, 1))
    assert under > over


@given(st.floats(0.1, 10), st.floats(2, 1e6))
def test_rmsle_depends_on_the_ratio_alone(ratio, size):
    result = pl.select(rm.rmsle(size - 1, ratio * size - 1)).item()
    assert same(result, abs(math.log(ratio)), rel=1e-12, floor=1e-14)


@given(errors.filter(lambda values: len(set(values)) > 1))
def test_r2_is_one_when_perfect_zero_for_the_mean_and_negative_for_worse(values):
    frame, mean = pl.DataFrame({"y": values}), pl.col("y").mean()
    assert frame.select(rm.r2("y", "y")).item() == 1
    assert same(frame.select(rm.r2("y", mean)).item(), 0, floor=1e-12)
    assert frame.select(rm.r2("y", mean + 1)).item() < 0
