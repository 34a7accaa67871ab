"""What the report says."""

import html
import math
import re

import altair as alt
import numpy as np
import polars as pl
import pytest
import vl_convert
from pages import findings_text, page_of
from simulated import equal_models
from support import MARKUP, houses, sample

import polars_regmetrics as rm

MODELS = ["linear", "forest", "boosting"]
ERROR = pl.col("a") - pl.col("y")


def test_findings_on_house_prices(tmp_path):
    report = houses().reg.report(
        "price", MODELS, by="neighborhood", features=["living_area", "sold"]
    )
    error = houses()["boosting"] - houses()["price"]
    assert findings_text(report, "ranking").startswith(
        "“boosting” is the best of 3 models: it misses by "
        f"{round(error.abs().mean(), -2):,.0f} on average"
    )
    assert "clearly better than “forest” and “linear”" in findings_text(report, "ranking")
    assert f"{round(-error.mean(), -1):,.0f} too low" in findings_text(report, "bias", flagged=True)
    assert findings_text(report, "weak_spot", flagged=True).startswith("Where living_area ≥")
    assert "p-value" not in " ".join(report.findings["text"])
    report.save(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert page == page_of(report)
    assert [
        html.unescape(text) for text in re.findall("<li[^>]*>(.*)</li>", page)
    ] == report.findings["text"].to_list()


@pytest.mark.parametrize("metric", ["mae", "r2", "bias", "median_ae"])
def test_the_best_model_leads_whichever_way_is_better(metric):
    frame = equal_models("normal", 1, 400).with_columns(a=pl.col("y") + 3 * ERROR - 2)
    assert (
        frame.reg.report("y", ["a", "b"], metrics=metric, resamples=100)
        .findings["text"][0]
        .startswith("“b” is the least biased" if metric == "bias" else "“b” is the best")
    )


@pytest.mark.parametrize("metric", ["mae", "r2"])
def test_models_that_share_no_row_are_listed_best_first_without_a_winner(metric):
    is_odd = pl.int_range(pl.len()) % 2 == 1
    frame = equal_models("normal", 1, 400).with_columns(
        a=pl.when(is_odd).then(pl.col("y") + 3 * ERROR), b=pl.when(~is_odd).then("b")
    )
    headline = frame.reg.report("y", ["a", "b"], metrics=metric).findings["text"][0]
    assert "“b”" in headline
    assert "“a”" not in headline
    assert "is the best" not in headline


def test_a_lead_that_could_be_chance_is_not_called_the_best():
    text = findings_text(equal_models("normal", 1, 400).reg.report("y", ["a", "b"]), "ranking")
    assert "cannot tell" in text
    assert "the best" not in text


@pytest.mark.parametrize(("shift", "words"), [(4, "too high"), (-4, "too low")])
def test_bias_is_worded_with_its_sign(shift, words):
    frame = equal_models("normal", 1, 2000).with_columns(
        y=pl.col("a") - ERROR.shuffle(0) - shift * (pl.col("x") > 0.5)
    )
    report = frame.reg.report("y", "a", features="x")
    for kind in ("bias", "biased_spot", "calibration"):
        assert re.search("too (high|low)", findings_text(report, kind, flagged=True))[0] == words


def test_a_constant_miss_is_a_finding():
    assert "4.00 too high" in findings_text(
        pl.DataFrame({"y": [5] * 100, "p": 9}).reg.report("y", "p"), "bias", flagged=True
    )


def test_rows_with_bad_values_are_left_out_and_the_headline_says_so():
    frame = houses().with_columns(
        pl.when(pl.int_range(pl.len()) < 6).then(bad).otherwise(m).alias(m)
        for m, bad in [("boosting", math.nan), ("linear", math.inf)]
    )
    report = frame.reg.report("price", MODELS)
    _, headline, is_flagged = report.findings.row(0)
    error = (houses()["boosting"] - houses()["price"])[6:].abs().mean()
    assert headline.startswith(
        f"“boosting” leads among 3 models: it misses by {round(error, -2):,.0f}"
    )
    assert is_flagged
    assert headline.endswith("That leaves out the rows with bad values.")
    assert all(
        f"of “{m}” in 6 rows" in findings_text(report, "data") for m in ("boosting", "linear")
    )


def test_a_model_that_could_not_be_scored_is_in_the_headline():
    report = houses().with_columns(linear=None).reg.report("price", MODELS)
    assert report.findings["text"][0].startswith(
        "“linear” could not be scored, so no model can be called the best"
    )


def test_a_small_terrible_segment_is_shown():
    small = equal_models("normal", 1, 9).with_columns(
        segment=pl.lit(99, pl.Int64), a=pl.col("y") + 100 * ERROR
    )
    text = findings_text(
        pl.concat([equal_models("normal", 40, 100), small]).reg.report("y", "a", by="segment"),
        "segment",
    )
    assert "1 of 41 segments by segment could not be judged" in text
    assert "“99”" in text


def test_segments_that_are_one_cluster_each_get_no_all_clear():
    text = findings_text(
        equal_models("normal", 20, 50).reg.report("y", "a", by="segment", cluster="segment"),
        "segment",
    )
    assert "20 of 20 segments by segment could not be judged" in text
    assert "none" not in text


@pytest.mark.slow
@pytest.mark.parametrize("metric", ["mae", "r2", "bias"])
def test_each_key_is_judged_alone_too(metric):
    frame = equal_models("normal", 4, 600).with_columns(
        half=pl.int_range(pl.len()) % 2, a=pl.col("a") + 2 * (pl.col("segment") == 2)
    )
    texts = frame.reg.report("y", "a", by=["half", "segment"], metrics=metric).findings.filter(
        "flagged", kind="segment"
    )["text"]
    assert [re.search("By (.*?),.*“(.*?)”, with", text).group(1) for text in texts] == [
        "segment",
        "half / segment",
    ]
    assert "1 of 4 segments. That is “2”" in texts[0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "uneven", "metric"),
    [
        ("claims", False, "bias"),
        ("claims", True, "rmse"),
        ("normal", False, "r2"),
        ("lognormal", True, "mae"),
    ],
)
def test_with_nothing_wrong_no_kind_is_flagged_twice_in_four_reports(kind, uneven, metric):
    options = {
        "by": "segment",
        "features": "x",
        "weights": "w" if uneven else None,
        "metrics": metric,
    }
    reports = (
        equal_models(kind, 50, 60, uneven=uneven, seed=seed, calibrated=True).reg.report(
            "y", "a", **options
        )
        for seed in range(4)
    )
    flagged = pl.concat(report.findings.filter("flagged")["kind"].unique() for report in reports)
    assert flagged.is_unique().all()


def challenger(overall, in_one):
    frame = equal_models("normal", 12, 400)
    factor = pl.when(segment=3).then(in_one).otherwise(overall)
    return frame.with_columns(a=pl.col("y") + ERROR * factor)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("frame", "options", "words"),
    [
        (challenger(0.7, 0.7), {}, "“a” may ship. On all rows it is good enough"),
        (challenger(0.7, 2), {}, "must not ship. It got clearly worse in 1 of 12 segments: “3”"),
        (challenger(0.7, 1.05), {}, "in 1 of 12 segments could not be judged"),
        (challenger(1.3, 1.3), {"by": None}, "must not ship. On all rows it is worse than allowed"),
        (
            challenger(1, 1),
            {"margin": 0.2, "weights": "w"},
            "may ship. On all rows it is good enough",
        ),
        (challenger(0.7, 0.7), {"cluster": pl.col("x") > 0.5}, "the data does not show"),
        (challenger(0.7, None), {}, "The data is at fault: no prediction for 400"),
        (challenger(math.nan, 1), {}, "The data is at fault"),
        (
            challenger(0.7, 50).with_columns(b=pl.when(pl.col("segment") != 3).then("b")),
            {},
            "must not ship. It is far off in “3”, where “b” has no prediction. In “3” its RMSE is",
        ),
        (challenger(0, 0), {}, "looks like a leak"),
    ],
)
def test_the_page_opens_with_the_decision_of_the_gate(frame, options, words):
    options = {"baseline": "b", "by": "segment"} | options
    report, outcome = (
        frame.reg.report("y", "a", title=MARKUP, **options),
        frame.reg.check("y", "a", **options),
    )
    assert report.findings["kind", "flagged"].row(0) == ("release", not outcome.passed)
    assert words in findings_text(report, "release")
    page = page_of(report)
    rules = outcome.table.filter(level=1).sort(pl.col("status") != "fail")
    statuses = rules.unique(pl.nth(0), keep="first")["status"].to_list()
    assert html.unescape(re.search("<h1>(.*)</h1>", page)[1]) == MARKUP
    for status, verdict in {
        "fail": "(got worse|far off)",
        "not tested": "could not be judged",
    }.items():
        assert len(re.findall(rf"<td>\d+</td><td>{verdict}<", page)) == statuses.count(status)


def test_the_gate_uses_the_first_metric_and_a_model_that_fails_comes_first():
    frame = challenger(0.5, 0.5).with_columns(
        c=pl.when(pl.col("x") > 0.002).then("a").otherwise(99)
    )
    decisions = (
        frame.reg.report("y", ["a", "c"], baseline="b", **options).findings.filter(kind="release")
        for options in ({}, {"metrics": "mae"})
    )
    assert [[text[:11] for text in found["text"]] for found in decisions] == [
        ["“c” must no", "“a” may shi"],
        ["“a” may shi", "“c” may shi"],
    ]
    with pytest.raises(ValueError, match="pass `baseline`"):
        frame.reg.report("y", "a", margin=0.1)


@pytest.mark.parametrize("in_one", [0.7, 2])
def test_a_segment_in_which_another_model_beats_the_leader_is_a_finding(in_one):
    text = findings_text(
        challenger(0.7, in_one).reg.report("y", ["a", "b"], by="segment"), "segment", flagged=True
    )
    assert ("clearly better than “a” in 1 of 12 segments. In “3”, “b” has" in text) == (in_one == 2)


def test_a_model_that_predicts_no_claims_is_not_called_the_best():
    frame = equal_models("claims", 1, 5000).with_columns(none=0)
    headline = frame.reg.report("y", ["none", "a"]).findings["text"][0]
    assert "best" not in headline
    assert re.search(
        r"MAE favours a model that predicts 0: on average it predicts \S+ too low", headline
    )


def test_by_r2_a_segment_with_small_errors_is_not_worse():
    shrunk = pl.when(segment=0).then(0.1).otherwise(1)
    frame = equal_models("normal", 4, 500).with_columns(
        y=pl.col("y") * shrunk, a=pl.col("y") * shrunk + ERROR * shrunk**0.3
    )
    assert not findings_text(
        frame.reg.report("y", "a", by="segment", metrics="r2"), "segment", flagged=True
    )


@pytest.mark.parametrize(
    ("level", "words"),
    [(None, "could not be judged.*lie inside"), (0.99, "lie inside.*more than chance")],
)
def test_coverage_first_gets_a_finding(level, words):
    metric = rm.coverage.with_options(lower="lo", upper="hi", level=level)
    text = findings_text(sample(300).reg.report("y", "p", metrics=[metric, "mae"]), "calibration")
    assert re.search(words, text)


def test_noise_reads_as_zero_and_a_flat_chart_has_true_ticks():
    frame = pl.DataFrame({"y": [0.1, 0.2, 0.7] * 40, "t": np.arange(120) // 12}).with_columns(
        p=pl.mean("y")
    )
    assert "scores 0" in frame.reg.report("y", "p", metrics="r2").findings["text"][0]
    chart = frame.with_columns(p=pl.col("y") + 2.5).reg.plot.over_time(
        "y", "p", index="t", period=None, every=1
    )
    ticks = re.findall(r">(2\.\d+)</text>", vl_convert.vegalite_to_svg(chart.to_dict()))
    assert float(min(ticks)) < 2.5 < float(max(ticks))


def test_many_models_get_a_leaderboard():
    models = {f"m{i}": pl.col("y") + ERROR.shuffle(i) * (3 - i / 4) for i in range(8)}
    page = page_of(
        equal_models("normal", 1, 500).with_columns(**models).reg.report("y", list(models))
    )
    assert "Against “m7”" not in page
    assert re.findall(r"<td>(m\d)<", page[page.index("Leaderboard") :])[:8] == list(models)[::-1]


@pytest.mark.parametrize("honest", [True, False])
@pytest.mark.parametrize("shape", ["quantile", "interval", "samples"])
def test_forecasts_of_a_range_get_coverage_in_place_of_the_mean(shape, honest):
    rng, sd = np.random.default_rng(1), 1 if honest else 0.5
    frame = pl.DataFrame(
        {"y": rng.normal(size=2000), "x": rng.normal(0, sd, (2000, 9)), "q": 1.2816 * sd}
    )
    predicted, metric = {
        "quantile": ("q", rm.pinball.with_options(quantile=0.9)),
        "interval": ("q", rm.interval_score.with_options(lower=-pl.col("q"), upper="q", level=0.8)),
        "samples": ("x", "crps"),
    }[shape]
    report = frame.reg.report("y", predicted, metrics=metric)
    assert not findings_text(report, "bias")
    assert "of the actuals lie" in findings_text(report, "calibration", flagged=not honest)


ZEROS = sample(2000).with_columns(y=pl.col("y") * (pl.col("q") > 0.7))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("frame", "options", "words"),
    [
        (sample(1), {}, "because the actual has no spread"),
        (sample(200).with_columns(p=None), {}, "“p” could not be scored"),
        (sample(200).with_columns(p="y"), {}, "misses by 0 on average"),
        (sample().clear(), {}, "“p” could not be scored"),
        (sample(200), {"metrics": "max_error"}, "depends on the single most extreme row"),
        (sample(200), {"cluster": "h"}, "too few rows, or groups of rows"),
        (
            sample(200).with_columns(p=1),
            {"metrics": "gini", "resamples": 50},
            "no sampling variance",
        ),
        (sample(200).with_columns(pl.col("g").replace(0, None)), {}, "g is missing in"),
        (
            sample(600).with_columns(
                g=pl.col("h").replace("a", ""), p=pl.col("p") + 9 * (pl.col("h") == "a")
            ),
            {},
            "“(blank)”",
        ),
        (ZEROS, {}, "MAE favours a model that predicts 0"),
        (
            sample(2000).with_columns(easy=pl.when(pl.col("y") < 4).then("base")),
            {"predicted": ["easy", "p"]},
            "“p” is the best",
        ),
        (sample(200), {"predicted": ["p", -5], "metrics": "rmsle"}, "no RMSLE for “literal”"),
        (
            sample(200),
            {"by": pl.duration(days="g").alias("model"), "predicted": ["p"]},
            "3 segments",
        ),
        (
            sample(200),
            {"per": pl.col("t") // 10, "index": "t", "every": 100},
            "with all rows pooled",
        ),
    ],
)
def test_odd_data_gives_true_words(frame, options, words):
    usual = {"actual": "y", "predicted": "p", "by": "g", "features": ["h", "q"]}
    report = rm.report(frame, **usual | options)
    assert words in html.unescape(page_of(report))


def test_zeros_without_weight_are_no_problem_and_a_weight_is_named_truly():
    report = ZEROS.reg.report("y", "p", weights=(pl.col("y") > 0).alias("sold"))
    assert not findings_text(report, "data")
    assert "weighted by 1 / w" in page_of(sample().reg.report("y", "p", weights=1 / pl.col("w")))


def test_digits_tell_values_apart_and_add_up():
    frame = equal_models("normal", 1, 300).with_columns(
        a=pl.col("y") + 1013 + ERROR / 1000, y=pl.col("y") + 1013
    )
    page = page_of(frame.reg.report("y", "a", metrics="r2"))
    lower, upper = map(float, re.search(r"<small>(\S+) to (\S+)</small>", page).groups())
    assert 0.999999 < lower < upper < 1
    cells = re.findall("<td>(.*?)</td>", page[page.index("five largest") :])[1:4]
    actual, predicted, error = (float(cell.replace(",", "").replace("−", "-")) for cell in cells)
    assert predicted - actual == pytest.approx(error, rel=1e-6)
    assert error != 0


def test_a_data_transformer_changes_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with alt.data_transformers.enable("json"):
        page = page_of(sample().reg.report("y", "p"))
    assert page == page_of(sample().reg.report("y", "p"))
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_ten_thousand_segments_fit_with_every_model():
    frame = sample(150_000).with_columns(store=pl.format("store number {}", pl.col("t") % 10_000))
    page = page_of(frame.reg.report("y", ["p", "base", "lo", "hi"], by="store"))
    rows = re.findall("<tr><td>store number .*", page)
    assert len(rows) == 10_000
    assert {row.count("<td>") for row in rows} == {7}
    assert len(page.encode()) < 3_000_000


def test_clusters_and_not_units_are_the_evidence_for_a_bias():
    rng, day = np.random.default_rng(0), np.arange(1200) // 200
    lean = np.array([3, -2, 2.5, -1.5, 2, -1])[day]  # t = 0.55 on six days, and 4 on 300 units
    frame = pl.DataFrame({"y": rng.normal(9, 3, 1200), "day": day, "unit": np.arange(1200) // 4})
    frame = frame.with_columns(p=pl.col("y") + lean + rng.normal(0, 0.1, 1200))

    def is_biased(**options):
        found = frame.reg.report("y", "p", per="unit", **options).findings
        return found.filter(kind="bias")["flagged"].item()

    assert is_biased()
    assert not is_biased(cluster="day")


def test_a_report_on_random_holdouts_takes_their_share():
    frame = pl.DataFrame({"y": 1, "a": [2.35, 1.95] * 10, "b": 2.0, "fold": range(20)})
    options = {"metrics": "mae", "folds": "fold"}
    assert "clearly better" in findings_text(
        frame.reg.report("y", ["a", "b"], **options), "ranking"
    )
    unsure = frame.reg.report("y", ["a", "b"], test_share=1 / 3, **options)
    assert "cannot tell" in findings_text(unsure, "ranking")


def test_rows_without_weight_are_counted():
    page = page_of(sample(400).reg.report("y", "p", weights=(pl.col("t") < 25).alias("w")))
    assert "on 25 rows, weighted by w, not counting 375 rows with a weight of 0" in page


def test_a_model_that_equals_its_baseline_has_a_change_of_0():
    frame = equal_models("normal", 3, 133).with_columns(b="a")
    page = page_of(frame.reg.report("y", "a", baseline="b", by="segment"))
    text = re.sub("<svg.*?</svg>", "", page, flags=re.DOTALL)
    assert not re.search(r"\d\.\d{6}|\de−\d", text)
    assert text.count("<td>0</td></tr>") == 1 + 3 + 1  # the whole, the segments, and the scores


def test_with_a_constant_target_only_r2_is_undefined():
    report = pl.DataFrame({"y": 5, "p": [3, 7] * 20}).reg.report("y", "p", metrics=["r2", "mae"])
    assert findings_text(report, "ranking").startswith("“p” misses by 2.00 on average")
    assert re.search("There is no R².*the actual has no spread", findings_text(report, "data"))


def test_the_failing_segment_stands_out_and_its_interval_is_explained():
    frame = equal_models("normal", 40, 70).with_columns(day=pl.int_range(pl.len()) % 7)
    is_awful = (pl.col("segment") == 17) & (pl.col("day") == 0)
    frame = frame.with_columns(a=pl.col("y") + ERROR * pl.when(is_awful).then(30).otherwise(0.2))
    options = {"baseline": "b", "by": "segment", "cluster": "day", "metrics": "mae"}
    section = re.search(
        "May this ship.*?</section>", page_of(frame.reg.report("y", "a", **options)), re.DOTALL
    )[0]
    (row,) = re.findall('<tr class="marked">.*', section)
    assert re.search(r"<td>17</td><td>got worse</td>.*<small>−\S+ to \d", row)
    assert "although its interval includes no change" in section
    assert re.findall(">(▲ \\d+)<", section) == ["▲ 17"]
    assert "15 of 40 segments that are worst, allowing for uncertainty" in section


def test_a_release_is_judged_by_each_key_alone_too():
    frame = challenger(0.7, 1.3).with_columns(store=pl.int_range(pl.len()) % 50)
    report = frame.reg.report("y", "a", baseline="b", by=["store", "segment"], metrics="mae")
    assert re.match("“a” must not ship.* segments: “segment: 3”", findings_text(report, "release"))


def houses_in_folds(factor, repeats=1):
    is_old = pl.col("year_built") < 1950
    error = (pl.col("boosting") - pl.col("price")) * pl.when(is_old).then(factor).otherwise(1)
    frame = houses().with_columns(p=pl.col("price") + error, is_old=is_old)
    position = pl.int_range(pl.len())
    return pl.concat(
        frame.with_columns(repeat=i, fold=position.shuffle(i) % 5, x=position.shuffle(99))
        for i in range(repeats)
    )


def test_folds_hide_no_weak_spot_and_no_segment():
    options = {"by": "is_old", "features": ["year_built", "x"], "metrics": "mae"}
    plain, folded = (
        houses_in_folds(100).reg.report("price", "p", folds=folds, **options)
        for folds in (None, "fold")
    )
    for kind, words in [("weak_spot", "Where year_built < 19"), ("segment", "That is “true”")]:
        assert words in findings_text(folded, kind, flagged=True)
        assert findings_text(folded, kind) == findings_text(plain, kind)


@pytest.mark.parametrize(
    "options", [{"folds": ["repeat", "fold"]}, {"folds": "repeat", "test_share": 0.2}]
)
def test_repeats_of_a_cross_validation_are_no_more_evidence(options):
    usual = {"features": "x", "metrics": "mae"}
    once = houses_in_folds(1).reg.report("price", "p", **usual)
    repeated = houses_in_folds(1, repeats=20).reg.report("price", "p", **usual, **options)
    for kind in ("weak_spot", "biased_spot", "bias"):
        assert findings_text(repeated, kind) == findings_text(once, kind)


@pytest.mark.parametrize("metric", ["mae", "r2", "bias"])
def test_twice_the_error_gets_no_all_clear_even_if_chance_could_explain_it(metric):
    is_awful = (pl.col("segment") == 3) & (pl.col("day") == 0)
    frame = equal_models("normal", 8, 200).with_columns(day=pl.int_range(pl.len()) % 4)
    frame = frame.with_columns(pl.col("a") + 100 * is_awful, name=pl.format("s{}", "segment"))
    report = frame.reg.report("y", "a", by="name", features="name", cluster="day", metrics=metric)
    for kind in ("segment", "biased_spot", *(["weak_spot"] if metric != "bias" else [])):
        assert re.search("could not be judged.* over twice .*s3", findings_text(report, kind))
        assert not re.search("found no group|none of", findings_text(report, kind))


def test_all_that_could_not_be_judged_is_one_finding_after_the_problems():
    frame = sample(50).with_columns(pl.col("p") + 9)
    report = frame.reg.report("y", "p", by=["g", "h"], features="q", index="t", every=20)
    (position,) = report.findings["text"].str.contains("could not be judged").arg_true()
    assert report.findings["flagged"][1:position].to_list() == [True] * (position - 1) != []
    assert not report.findings["flagged"][position:].any()
    assert "weak spots of “p”" in report.findings["text"][position]
    details = page_of(report).split("<h2>What could not be judged")[1]
    assert "a search needs at least 60 rows" in details


@pytest.mark.parametrize("spread", [1, 1.72])
def test_intervals_that_cover_too_little_in_one_segment_are_flagged(spread):
    rng, band = np.random.default_rng(0), np.where(np.arange(3000) < 300, "dear", "cheap")
    sd = np.where(band == "dear", spread, 1 if spread == 1 else 0.92)  # 66%, and 90% overall
    frame = pl.DataFrame({"y": sd * rng.normal(size=3000), "p": 0, "band": band})
    metric = rm.coverage.with_options(lower=-1.645, upper=1.645, level=0.9)
    report = frame.reg.report("y", "p", by="band", metrics=["mae", metric])
    share = 100 * (frame.filter(band="dear")["y"].abs() <= 1.645).mean()
    words = f"In “dear”, {share:.1f}% of the actuals lie inside the 90% interval, where 90% should"
    assert (words in findings_text(report, "calibration", flagged=True)) == (spread > 1)
    assert ("No such share is clearly off" in findings_text(report, "calibration")) == (spread == 1)


@pytest.mark.parametrize(
    "frame",
    [
        challenger(0.7, 50).with_columns(b=pl.when(pl.col("segment") != 3).then("b")),
        challenger(None, None),
        challenger(1, 1).filter(segment=0),
    ],
)
def test_sentences_have_no_words_of_programmers_and_no_one_of_one(frame):
    page = page_of(frame.reg.report("y", "a", baseline="b", by="segment"))
    sentences = " ".join(re.findall("<(?:li|p)[ >].*", page))
    assert not re.search("null|`|max_ratio|the 1 segment", sentences)
