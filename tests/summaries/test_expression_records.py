"""Summaries of different expressions refuse to merge, and an upgrade of Polars does not."""

import io
import re
from contextlib import nullcontext

import polars as pl
import pytest
from released import DATA, daily_rows
from support import sample

import polars_regmetrics as rm

P = pl.col("p")


def summary(**arguments):
    sample().reg.summarize("y", **{"predicted": "p"} | arguments).write_parquet(
        file := io.BytesIO()
    )
    return rm.read_summary(io.BytesIO(file.getvalue()))


def upgrade(monkeypatch, printed):
    """Stand in for a Polars that prints an expression in another way, and has a new argument."""
    text, serialize = pl.Expr.__str__, type(P.meta).serialize

    def with_argument(meta, **options):
        return f'{{"new": 4, "old": {serialize(meta, **options)}}}'

    monkeypatch.setattr(pl, "__version__", "9.0.0")
    monkeypatch.setattr(pl.Expr, "__str__", lambda expr: printed(text(expr)))
    monkeypatch.setattr(type(P.meta), "serialize", with_argument)


def in_doubt():
    return pytest.warns(rm.RegmetricsWarning, match="cannot be told whether those are the same")


def plainly(text):
    return re.sub(r"dyn \w+: |[][]", "", text)


ARGUMENTS = [
    lambda x: {"predicted": P.round(x)},
    lambda x: {"predicted": P * x},
    lambda x: {"by": P.cut([x], labels=["low", "high"])},
    lambda x: {"by": pl.col("h").is_in([str(x)])},
    lambda x: {"metrics": rm.mase.with_options(scale=P.round(x))},
]


@pytest.mark.filterwarnings("ignore:.*`cut` is deprecated")
@pytest.mark.parametrize("is_upgraded", [False, True])
@pytest.mark.parametrize("arguments", ARGUMENTS)
def test_expressions_merge_just_if_their_arguments_are_equal(arguments, is_upgraded, monkeypatch):
    first = summary(**arguments(2))
    if is_upgraded:
        upgrade(monkeypatch, plainly)
    with in_doubt() if is_upgraded else nullcontext():
        assert first.merge(summary(**arguments(2))).evaluate([])["n"].item() == 120
    with pytest.raises(ValueError, match="cannot merge summaries that differ"):
        first.merge(summary(**arguments(6)))


def test_a_function_that_is_renamed_by_an_upgrade_merges_with_a_warning(monkeypatch):
    first = summary(predicted=P.round(2))
    upgrade(monkeypatch, lambda text: text.replace("round", "rounded"))
    with in_doubt():
        assert first.merge(summary(predicted=P.round(2))).evaluate()["n"].item() == 120


def test_an_older_file_merges_after_an_upgrade_and_lets_no_others_slip_together(monkeypatch):
    def new(predicted):
        return daily_rows().reg.summarize("y", predicted, by=pl.col("day") // 7)

    old = rm.read_summary(DATA / "summary-format-1-computed.parquet")
    upgrade(monkeypatch, plainly)
    with in_doubt():
        assert old.merge(new((P * 2.5).round(1))).evaluate([])["n"].item() == 220
    for others in ([P * 3], [P + 2.5], [P * 2.5, (P * 2.5).round(1)]):
        with pytest.raises(ValueError, match="differ in columns"):
            old.merge(*(new(other.round(1)) for other in others))
    with pytest.raises(ValueError, match="an argument that Polars does not print"):
        old.merge(new((P * 2.5).round(1)), new((P * 2.5).round(2)))


@pytest.mark.parametrize("arguments", ARGUMENTS[:2])
def test_an_upgrade_that_keeps_the_tree_leaves_no_doubt(arguments, monkeypatch):
    first = summary(**arguments(2))
    monkeypatch.setattr(pl, "__version__", "9.0.0")
    assert first.merge(summary(**arguments(2))).evaluate()["n"].item() == 120


@pytest.mark.parametrize(
    ("first", "second"), [(P - pl.col("lo"), pl.col("lo") - P), (P * 2 + 3, P * 3 + 2)], ids=str
)
def test_the_order_of_terms_counts_across_an_upgrade(first, second, monkeypatch):
    old = summary(predicted=first.alias("m"))
    upgrade(monkeypatch, plainly)
    with pytest.raises(ValueError, match="differ in columns"):
        old.merge(summary(predicted=second.alias("m")))


def test_days_in_two_zones_never_merge_without_a_word(monkeypatch):
    def by_day_in(zone):
        time = (pl.col("t") * 3_600_000_000).cast(pl.Datetime("us", "UTC"))
        return summary(by=time.dt.convert_time_zone(zone).dt.date())

    berlin = by_day_in("Europe/Berlin")
    with pytest.raises(ValueError, match="an argument that Polars does not print"):
        berlin.merge(by_day_in("Asia/Tokyo"))
    upgrade(monkeypatch, lambda text: text)
    with in_doubt():
        berlin.merge(by_day_in("Asia/Tokyo"))


@pytest.mark.parametrize("name", ["Series", "python_udf()"])
def test_the_name_of_a_column_does_not_hide_an_argument(name):
    rows = sample().rename({"p": name})
    first, second = (rows.reg.summarize("y", pl.col(name).round(digits)) for digits in (0, 2))
    with pytest.raises(ValueError, match="an argument that Polars does not print"):
        first.merge(second)


@pytest.mark.parametrize(
    "with_factor",
    [
        lambda x: P.map_batches(lambda p: p * x, pl.Float64),
        lambda x: pl.reduce(lambda a, b: a + x * b, [P, pl.col("base")]),
        lambda x: P * pl.Series([x] * 60),
    ],
)
def test_functions_and_series_that_print_alike_merge_with_a_warning(with_factor):
    first, second = (summary(predicted=with_factor(x)) for x in (1, 2))
    with in_doubt():
        assert first.merge(second).evaluate()["n"].item() == 120


def test_equal_series_leave_no_doubt():
    first, second = (summary(predicted=P * pl.Series([2] * 60)) for _ in range(2))
    assert first.merge(second).evaluate()["n"].item() == 120


def test_models_that_are_matched_by_name_get_a_warning_if_their_expressions_differ():
    with in_doubt():
        summary(predicted=[P * 2, "lo"]).merge(summary(predicted=[P * 3]), align=True)


def test_a_set_in_another_order_is_refused_with_the_reason():
    first, second = (summary(by=pl.col("h").is_in(items)) for items in (["a", "b"], ["b", "a"]))
    with pytest.raises(ValueError, match=r'"a", "b".* against .*"b", "a".*set has no fixed order'):
        first.merge(second)


def test_the_settings_of_polars_are_never_touched():
    """Another thread would see even a brief change."""
    text, seen = pl.Expr.__str__, set()

    def printed(expr):
        seen.add(pl.Config.state()["POLARS_FMT_MAX_ROWS"])
        return text(expr)

    with pl.Config(tbl_rows=3), pytest.MonkeyPatch.context() as patch:
        patch.setattr(pl.Expr, "__str__", printed)
        sample().reg.summarize("y", P * 2.5)
    assert seen == {"3"}


def test_a_summary_without_the_model_hides_no_difference_between_its_neighbours():
    parts = [summary(predicted=models) for models in ([P * 2], ["lo"], [P * 3])]
    with in_doubt():
        parts[0].merge(*parts[1:], align=True)
