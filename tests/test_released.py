"""The two promises: released calls keep working, and stored summaries keep opening."""

import inspect
import warnings
from contextlib import nullcontext

import polars as pl
import pytest
from released import DATA, FORMAT_1_VARIANTS, OWN, STORED, STORED_DAILY, stored_rows
from support import assert_tables_match, quietly, same, sample

import polars_regmetrics as rm

SIGNATURES = sorted(
    {
        tuple(line.removesuffix(")").split("(", 1))
        for path in DATA.glob("signatures-*.txt")
        for line in path.read_text(encoding="utf-8").splitlines()
    }
)
CHANGED_DEFAULTS = {"period", "min_labelled"}  # each with an upgrade step in the changelog


def found(name):
    owner, _, member = name.rpartition(".")
    return getattr(sample().reg.plot if owner == "plot" else getattr(rm, owner, rm), member)


@pytest.mark.parametrize(("name", "parameters"), SIGNATURES)
def test_a_released_signature_still_binds_the_same_way(name, parameters):
    released = eval(f"lambda {parameters}: 0", {"inf": float("inf")})
    then = list(inspect.signature(released).parameters.values())
    now = {k: p for k, p in inspect.signature(found(name)).parameters.items() if k != "self"}
    for position, old in enumerate(then):
        new = now.pop(old.name)
        assert new.kind == old.kind
        assert (
            old.default is old.empty or new.default == old.default or old.name in CHANGED_DEFAULTS
        )
        if old.kind < old.VAR_POSITIONAL:
            names = [k for k in inspect.signature(found(name)).parameters if k != "self"]
            assert names[position] == old.name
    assert all(new.default is not new.empty for new in now.values())


def test_released_functions_stay_in_the_namespaces():
    plain = "catalog long loss metric read_summary segment_filter summarize_files"
    for name, parameters in SIGNATURES:
        if "." in name or name in plain.split() or name == "plot":  # `.reg.plot` is a property
            continue
        is_table = not parameters.startswith("actual")
        for owner in (sample(), sample().lazy()) if is_table else (pl.col("y"), pl.Series([1])):
            assert callable(getattr(owner.reg, name))


COUNTS = "n n_missing"
RESULTS = [
    ("evaluate", {}, f"{COUNTS} mae rmse r2 bias"),
    ("evaluate", {"metrics": "mae", "totals": True}, f"level {COUNTS} mae"),
    ("evaluate", {"metrics": "mae", "confidence": 0.9}, f"{COUNTS} mae mae_lower mae_upper"),
    ("audit", {}, "metric value cause rows"),
    (
        "compare",
        {"baseline": "base"},
        "n value baseline_value difference lower upper p_value p_adjusted verdict",
    ),
    ("diebold_mariano", {"baseline": "base", "order_by": "t"}, "n statistic p_value"),
    ("worst_segments", {"features": "q"}, "segment n value rest_value p_adjusted filter"),
    ("calibration", {"bins": 2}, "bin n mean_predicted mean_actual lower upper"),
    ("decompose", {}, "n score miscalibration discrimination uncertainty"),
    ("concentration", {}, "worst rows absolute_share squared_share"),
]


@pytest.mark.parametrize(("table", "options", "columns"), RESULTS)
def test_released_result_columns(table, options, columns):
    function, frame = getattr(rm, table), sample(2000)
    assert function(frame, "y", "p", **options).columns == columns.split()
    keyed = function(frame, "y", ["p"], by="h", **options)
    assert keyed.columns == ["h", "model", *columns.split()]


def test_released_result_columns_of_the_other_tables():
    windows = sample().reg.rolling(
        "y", ["p"], index="t", period=None, every=5, by="h", metrics="mae"
    )
    assert windows.columns == ["h", "t", "model", "n", "n_missing", "mae"]
    assert sample().reg.worst_rows("y", "p").columns == [*sample().columns, "error"]
    traits = "name family better lowest highest domain merges description"
    assert rm.catalog().columns == traits.split()


def stored(name):
    return rm.read_summary(DATA / f"{name}.parquet", metrics=OWN if "own" in name else ())


@pytest.mark.parametrize("name", STORED)
def test_a_stored_summary_opens_merges_and_keeps_its_columns(name, tmp_path):
    rows, arguments = stored_rows(), STORED[name]
    assert_tables_match(stored(name).evaluate(), rows.reg.evaluate("y", **arguments))
    fresh = rows[:25].reg.summarize("y", **arguments)
    both = pl.concat([rows, rows[:25]]).reg.evaluate("y", **arguments)
    assert_tables_match(stored(name).merge(fresh).evaluate(), both)
    assert_tables_match(fresh.merge(stored(name)).evaluate(), both)
    rows.reg.summarize("y", **arguments).write_parquet(tmp_path / "new.parquet")
    old = pl.read_parquet(DATA / f"{name}.parquet")
    assert_tables_match(pl.read_parquet(tmp_path / "new.parquet")[old.columns], old)


@pytest.mark.parametrize(("name", "weights"), [("", "w"), ("-unweighted", None)])
def test_stored_values_are_the_exact_ones(name, weights):
    row = stored(f"summary-format-1{name}").evaluate(by=[]).row(0, named=True)
    for variant in FORMAT_1_VARIANTS:
        assert same(row[str(variant)], variant.expected(stored_rows(), weights), 1e-9), variant


@pytest.mark.parametrize("name", STORED_DAILY)
def test_a_stored_summary_with_gaps_opens_and_merges(name):
    make_rows, arguments = STORED_DAILY[name]
    rows, arguments = make_rows(), {"actual": "y"} | arguments
    later = rows.with_columns(pl.col("id") + 10_000)
    assert_tables_match(quietly(stored(name).evaluate), quietly(rows.reg.evaluate, **arguments))
    # Format 1 did not record the argument of `round`.
    in_doubt = pytest.warns(rm.RegmetricsWarning, match="cannot be told")
    with in_doubt if name == "summary-format-1-computed" else nullcontext():
        merged = stored(name).merge(quietly(later.reg.summarize, **arguments))
    both = quietly(pl.concat([rows, later]).reg.evaluate, **arguments)
    assert_tables_match(quietly(merged.evaluate), both)


@pytest.mark.parametrize("name", ["", "-gaps", "-log", "-weighted-log", "-sample-rows"])
@pytest.mark.parametrize("number", [3, 4])
def test_a_file_with_cells_still_pairs_its_models_as_the_rows_do(number, name):
    make_rows, arguments = STORED_DAILY[f"summary-format-{number}{name}"]
    arguments = {key: arguments[key] for key in arguments.keys() & {"predicted", "weights"}}
    test = {"baseline": "base", "cluster": "day", "metric": "crps" if "sample" in name else "rmse"}
    assert_tables_match(
        quietly(stored(f"summary-format-{number}{name}").compare, **test),
        quietly(make_rows().reg.compare, "y", **arguments, **test),
    )


@pytest.mark.parametrize(
    ("name", "baseline", "obstacle"),
    [
        ("crowded", "m0", "too many different sets of rows"),
        ("log-without-cases", "base", "does not name its cases"),
        ("conflicting-log", "base", "the models differ on the actual"),
    ],
)
@pytest.mark.parametrize("number", [3, 4])
def test_a_file_with_cells_still_knows_why_it_cannot_pair(number, name, baseline, obstacle):
    with pytest.raises(ValueError, match=obstacle):
        stored(f"summary-format-{number}-{name}").compare(baseline=baseline, cluster="day")


@pytest.mark.parametrize("name", ["summary-format-3", "summary-format-4-from-format-3"])
def test_a_file_without_the_moments_of_its_predictions_is_monitored_without_them(name):
    make_rows, arguments = STORED_DAILY["summary-format-3"]
    options = {"index": "day", "every": 1, "reference": (0, 5), "by": []}
    with pytest.warns(rm.RegmetricsWarning) as caught:
        table = stored(name).monitor(**options)
    assert sum("mean and spread of the predictions" in str(w.message) for w in caught) == 1
    fresh = quietly(make_rows().reg.summarize, "y", **arguments)
    assert_tables_match(table, quietly(fresh.monitor, **options))


@pytest.mark.parametrize("name", ["summary-format-4", "summary-format-4-weighted-log"])
def test_a_file_of_format_4_holds_all_that_the_gate_and_the_monitor_read(name):
    make_rows, arguments = STORED_DAILY[name]
    on_rows = {"actual": "y", "predicted": arguments["predicted"], "weights": "w"}
    rules = {"baseline": "base", "cluster": "day", "max_missing": 0.1}
    assert_tables_match(
        stored(name).check(**rules).table.drop("reason"),
        make_rows().reg.check(**on_rows, **rules).table.drop("reason"),
    )
    watch = {"index": "day", "every": 1, "reference": (0, 5)}
    with warnings.catch_warnings(record=True, action="always") as caught:
        table = stored(name).monitor(**watch)
    assert not any("mean and spread of the predictions" in str(w.message) for w in caught)
    assert_tables_match(table, quietly(make_rows().reg.monitor, **on_rows, **watch))
