"""On all rows, larger errors never clear an alert, and losing all predictions is always one."""

import math

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from monitored import T, changed, watched
from support import ALERT_WORDS

pytestmark = pytest.mark.filterwarnings("ignore::polars_regmetrics.RegmetricsWarning")
METRICS = st.sampled_from(["mae", "rmse", "r2", "wape"])
IS_LATER = T >= 8


@st.composite
def histories(draw):
    """Eight periods of reference and six later ones, in which labels and predictions have gaps."""
    rows = draw(st.integers(2, 6))

    def column(values):
        return pl.Series(draw(st.lists(values, min_size=14 * rows, max_size=14 * rows)))

    levels = pl.Series(
        [1] * 8 + draw(st.lists(st.sampled_from([1, 2, 3, 30]), min_size=6, max_size=6))
    )
    frame = pl.DataFrame(
        {
            "t": [i // rows for i in range(14 * rows)],
            "g": [i % 2 for i in range(14 * rows)],
            "y": column(st.integers(1, 9)) + pl.Series(range(14 * rows)) % rows * 10.0,
            "error": column(st.integers(4, 8)),
            "lacks": column(st.sampled_from([""] * 6 + ["y", "p"])),
            "growth": column(st.sampled_from([1, 1, 1.1, 5, 1e9, math.inf]).map(float)),
        }
    )
    frame = frame.with_columns(p=pl.col("y") + pl.col("error") * pl.lit(levels).gather(T))
    for name in "yp":
        frame = changed(frame, IS_LATER & (pl.col("lacks") == name), **{name: None})
    return frame


def alerts(frame, words="", **options):
    table = watched(frame, by="g", **options)
    return set(table.filter(pl.col("reason").str.contains(words), status="alert", level=0)["t"])


@given(histories(), METRICS)
def test_larger_errors_clear_no_alert(frame, metric):
    error = (pl.col("p") - pl.col("y")) * pl.col("growth")
    larger = changed(frame, IS_LATER & error.is_not_null(), p=pl.col("y") + error)
    words = "too low" if metric == "r2" else "too high"
    assert alerts(frame, f"{words} since", metric=metric) <= alerts(larger, metric=metric)


@given(
    histories(), METRICS, st.sets(st.integers(8, 13), min_size=1), st.sampled_from([None, math.nan])
)
def test_a_period_that_loses_all_its_predictions_is_an_alert(frame, metric, days, lost):
    broken = changed(frame, T.is_in(days), p=lost)
    words = ALERT_WORDS["missing" if lost is None else "bad values"]
    assert days <= alerts(broken, words, metric=metric)


@pytest.mark.slow
@given(histories())
def test_a_period_far_above_the_reference_is_never_ok(frame):
    error = (pl.col("p") - pl.col("y")).abs().mean()
    worst = frame.filter(~IS_LATER).group_by("t").agg(error)["p"].max()
    table = watched(frame).filter(pl.col("value") > worst, pl.col("value") > 2 * pl.col("expected"))
    assert "ok" not in table["status"]
