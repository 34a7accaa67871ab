"""`compare_segments`."""

import math

import conclusions
import numpy as np
import polars as pl
import pytest
from fairlearn.metrics import MetricFrame
from scipy import stats
from simulated import equal_models
from sklearn import metrics
from support import assert_tables_match, houses, quietly, sample

import polars_regmetrics as rm

ERROR = pl.col("a") - pl.col("y")
PEERS = {
    "mae": metrics.mean_absolute_error,
    "rmse": metrics.root_mean_squared_error,
    "r2": metrics.r2_score,
    "median_ae": metrics.median_absolute_error,
}


def errors(**groups):
    """A frame with an actual of 0, so that each group's predictions are its errors."""
    return pl.concat(pl.DataFrame({"g": name, "y": 0.0, "p": p}) for name, p in groups.items())


def gamma(n, mean, seed=0):
    return np.random.default_rng([seed, n]).gamma(4, mean / 4, n)


@pytest.mark.parametrize("weights", [None, "lot_area"])
@pytest.mark.parametrize("metric", ["mae", "rmse", "r2"])
def test_differences_and_ratios_are_those_of_fairlearn(metric, weights):
    frame = houses()
    peer = MetricFrame(
        metrics=PEERS[metric],
        y_true=frame["price"].to_numpy(),
        y_pred=frame["boosting"].to_numpy(),
        sensitive_features=frame["building"].to_list(),
        sample_params={"sample_weight": frame[weights].to_numpy()} if weights else None,
    )
    options = {"by": "building", "metric": metric, "weights": weights}
    table = frame.reg.compare_segments(
        "price", "boosting", reference=peer.by_group.idxmax(), **options
    )
    assert dict(table["building", "value"].rows()) == pytest.approx(
        peer.by_group.drop(peer.by_group.idxmax()).to_dict()
    )
    assert -table["difference"].min() == pytest.approx(peer.difference())
    assert table["ratio"].min() == pytest.approx(peer.ratio())


@pytest.mark.parametrize("metric", PEERS)
def test_the_default_reference_is_exactly_the_other_rows(metric):
    frame = sample(900).with_columns(g=pl.when(pl.col("t") % 11 > 0).then(pl.col("t") % 11))
    frame = frame.with_columns(p=pl.col("p") * pl.when(g=3).then(1e9).otherwise(1))
    table = frame.reg.compare_segments("y", "p", by="g", metric=metric, resamples=40)
    assert table.height == 11
    for segment, value in table["g", "reference_value"].rows():
        others = frame.filter(pl.col("g").ne_missing(segment))
        assert value == pytest.approx(PEERS[metric](others["y"], others["p"]), rel=1e-9)


@pytest.mark.parametrize("reference", [None, "b"])
def test_on_large_groups_the_bounds_are_those_of_welch_and_the_delta_method(reference):
    a, b = gamma(20_000, 3), gamma(30_000, 1)
    row = errors(a=a, b=b).reg.compare_segments("y", "p", by="g", reference=reference)[0]
    welch = stats.ttest_ind(a, b, equal_var=False).confidence_interval()
    assert (row["upper"] - row["lower"]).item() == pytest.approx(welch.high - welch.low, rel=0.02)
    relative_error = math.hypot(stats.sem(a) / a.mean(), stats.sem(b) / b.mean())
    width = 2 * 1.96 * relative_error * a.mean() / b.mean()
    assert (row["ratio_upper"] - row["ratio_lower"]).item() == pytest.approx(width, rel=0.02)


@pytest.mark.parametrize("factor", [0.01, 100])
def test_a_segment_far_from_the_rest_has_as_tight_a_ratio_as_against_one_reference(factor):
    others = {f"s{i}": gamma(1000 + i, 1) for i in range(8)}
    frame = errors(far=gamma(500, factor), **others)
    against_rest = frame.reg.compare_segments("y", "p", by="g")[0]
    margin = 1.96 * 0.5 * math.sqrt(1 / 500 + 1 / 8028)  # each row varies by half its mean
    for end, sign in [("ratio_lower", -1), ("ratio_upper", 1)]:
        assert (against_rest[end] / against_rest["ratio"]).item() - 1 == pytest.approx(
            sign * margin, rel=0.2
        )


@pytest.mark.parametrize("metric", ["mae", "rmse", "wape", "bias"])
def test_the_bounds_agree_with_the_p_value_which_is_adjusted_over_all_rows(metric):
    frame = equal_models("normal", 60, 80).with_columns(
        a=pl.col("y") + (ERROR + 1) * (1.06 ** pl.col("segment"))
    )
    table = frame.reg.compare_segments("y", ["a", "b"], by="segment", metric=metric)
    differs = table["p_value"] < 0.05
    assert differs.any()
    assert (differs == (table["lower"] * table["upper"] > 0)).all()
    assert (differs == ((table["ratio_lower"] > 1) | (table["ratio_upper"] < 1))).all()
    assert table["p_adjusted"].min() == pytest.approx(min(1, 120 * table["p_value"].min()))


@pytest.mark.parametrize("cluster", [None, pl.int_range(pl.len()) % 10])
def test_a_small_group_that_lacks_the_rare_large_errors_is_not_better(cluster):
    common = np.resize(gamma(97, 1), 10_000)
    frame = errors(large=common + 50 * (np.arange(10_000) % 49 == 0), small=common[:40])
    table = frame.reg.compare_segments("y", "p", by="g", reference="large", cluster=cluster)
    assert table["ratio"].item() < 0.55
    assert table["p_value"].item() > 0.2


def test_one_huge_error_does_not_make_a_group_worse_by_rmse():
    frame = errors(a=np.append(gamma(999, 1), 1e5), b=gamma(1000, 1))
    table = frame.reg.compare_segments("y", "p", by="g", reference="b", metric="rmse")
    assert table["p_value"].item() > 0.2


def test_copies_of_a_row_are_no_evidence_with_clusters():
    frame = errors(a=gamma(60, 1.1), b=gamma(70, 1)).with_row_index("id")
    options = {"by": "g", "reference": "b"}
    once = frame.reg.compare_segments("y", "p", **options)
    copied = pl.concat([frame] * 30)
    assert copied.reg.compare_segments("y", "p", **options)["p_value"].item() < 0.001
    for units in ({"cluster": "id"}, {"per": "id"}):
        table = copied.reg.compare_segments("y", "p", **options, **units)
        assert table["n"].item() == 1800
        assert_tables_match(table[once.columns].drop("n"), once.drop("n"))


def test_a_log_gives_what_a_wide_frame_gives_and_a_model_may_lack_the_reference():
    frame = sample(600)
    log = frame.unpivot(["base", "p"], index=["y", "g", "h"], variable_name="model")
    options = {"by": ["g", "h"], "reference": (0, "a")}
    wide = frame.reg.compare_segments("y", ["base", "p"], **options)
    models = rm.long("value", model="model")
    assert_tables_match(log.lazy().reg.compare_segments("y", models, **options), wide)
    assert wide.filter(g=0, h="a").is_empty()
    with pytest.warns(rm.RegmetricsWarning, match="could not be judged"):
        table = log.remove(model="p", g=0).reg.compare_segments("y", models, **options)
    assert table.filter(model="p")["reference_value", "p_value"].count().row(0) == (0, 0)


def test_a_ratio_needs_positive_scores():
    frame = errors(a=gamma(200, 2), b=gamma(201, 1), c=-gamma(202, 1), d=gamma(203, 9) - 8.9)
    table = frame.reg.compare_segments("y", "p", by="g", reference="b", metric="bias")
    assert table["ratio"].is_null().to_list() == [False, True, table["value"][2] < 0]
    assert table["ratio_lower"].is_null().to_list() == [False, True, True]


def test_what_cannot_be_compared_is_said():
    with pytest.warns(rm.RegmetricsWarning, match="1 of 1 segment could not be judged"):
        alone = errors(a=gamma(50, 1)).reg.compare_segments("y", "p", by="g")
    assert alone["reference_value", "p_value"].row(0) == (None, None)
    frame = errors(a=gamma(50, 1), b=gamma(51, 1), c=np.array([math.nan] * 9))
    with pytest.warns(rm.RegmetricsWarning, match="'p' is NaN"):
        table = frame.reg.compare_segments("y", "p", by="g")
    assert table["difference"].is_nan().all()
    assert table["p_value"].count() == 0
    table = quietly(rm.compare_segments, frame, "y", "p", by="g", reference="a")
    assert table["p_value"].count() == 1


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"by": "g", "reference": "z"}, "segment of 'g', such as 'a', 'b': got 'z'"),
        ({"by": ["g", "y"], "reference": "a"}, r"such as \('a', 0.0\)"),
        ({"by": []}, "`by` must name"),
        ({"by": pl.col("g").alias("ratio")}, "two columns named 'ratio'"),
    ],
)
def test_a_wrong_argument_is_named(options, words):
    with pytest.raises(ValueError, match=words):
        errors(a=gamma(9, 1), b=gamma(9, 1)).reg.compare_segments("y", "p", **options)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*could not be judged")
@pytest.mark.parametrize(("kind", "uneven"), [("lognormal", False), ("claims", True)])
def test_alike_segments_seldom_differ(kind, uneven):
    frame = equal_models(kind, 30, 100, runs=40, uneven=uneven, clustered=uneven)
    options = {"weights": "w", "cluster": "cluster"} if uneven else {}
    false, untested = conclusions.alarms(conclusions.against_others(frame, "mae", **options), 40)
    assert false <= 0.075
    assert untested < 0.2
