"""Summaries of different expressions refuse to merge, and an upgrade of Polars does not."""

import io
import re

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
    assert first.merge(summary(**arguments(2))).evaluate([])["n"].item() == 120
    with pytest.raises(ValueError, match="cannot merge summaries that differ"):
        first.merge(summary(**arguments(6)))


def test_a_function_that_is_renamed_by_an_upgrade_merges_with_a_warning(monkeypatch):
    first = summary(predicted=P.round(2))
    upgrade(monkeypatch, lambda text: text.replace("round", "rounded"))
    with pytest.warns(rm.RegmetricsWarning, match="cannot be told whether those are the same"):
        assert first.merge(summary(predicted=P.round(2))).evaluate()["n"].item() == 120


def test_an_older_file_merges_after_an_upgrade_and_lets_no_others_slip_together(monkeypatch):
    def new(predicted):
        return daily_rows().reg.summarize("y", predicted, by=pl.col("day") // 7)

    old = rm.read_summary(DATA / "summary-format-1-computed.parquet")
    upgrade(monkeypatch, plainly)
    assert old.merge(new((P * 2.5).round(1))).evaluate([])["n"].item() == 220
    for others in ([P * 3], [P + 2.5], [P * 2.5, (P * 2.5).round(1)]):
        with pytest.raises(ValueError, match="differ in columns"):
            old.merge(*(new(other.round(1)) for other in others))
    with pytest.raises(ValueError, match="an argument that Polars does not print"):
        old.merge(new((P * 2.5).round(1)), new((P * 2.5).round(2)))


@pytest.mark.parametrize(
    "apply", [lambda f: P.map_batches(f, pl.Float64), lambda f: pl.reduce(f, [P, pl.col("base")])]
)
def test_a_python_function_merges_with_its_like(apply):
    parts = [summary(predicted=apply(f)) for f in (lambda p, *_: p, lambda same, *_: same)]
    assert parts[0].merge(parts[1]).evaluate()["n"].item() == 120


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
