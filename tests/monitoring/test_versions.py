"""Canaries, promotions and rollbacks, in every form that their rows may take."""

import re

import numpy as np
import polars as pl
import pytest
from monitored import ROW, WATCH, T, changed, periods, statuses, varied, watched, watched_both_ways
from support import alert_causes

import polars_regmetrics as rm

FRAME = periods(*[5] * 6, rows=100).with_row_index("id")
FORMS = ["wide", "log", "log of cases", "wide turned long", "daily summaries"]
every_form = pytest.mark.parametrize("form", FORMS)
P = pl.col("p")


def table_of(form, v1, v2, frame=FRAME, **options):
    wide = frame.with_columns(v1=v1, v2=v2)
    if form == "wide":
        return watched_both_ways(wide, ["v1", "v2"], **options)
    log = wide.unpivot(["v1", "v2"], index=frame.columns, variable_name="model")
    log = log if form == "wide turned long" else log.drop_nulls("value")
    predicted = rm.long("value", model="model", row=None if form in ("log", FORMS[3]) else "id")
    if form != "daily summaries":
        return watched_both_ways(log, predicted, **options)
    keys = ["t", *filter(None, [options.get("by")])]
    first, *rest = (day.reg.summarize("y", predicted, by=keys) for day in log.partition_by("t"))
    return first.merge(*rest, align=True).monitor(**WATCH | options)


def split(is_v2, v2=P):
    return pl.when(~is_v2).then(P), pl.when(is_v2).then(v2)


def both(table):
    return statuses(table, model="v1"), statuses(table, model="v2")


@every_form
def test_a_promoted_version_is_held_to_the_reference_of_the_old_one(form):
    table = table_of(form, *split(T >= 10, pl.when(T >= 12).then(60 * P).otherwise(P)))
    assert both(table) == ("oo", "ooaa")
    v2 = table.row(by_predicate=T == 12, named=True)
    assert re.search("too high since 12.*; judged by the reference of 'v1'$", v2["reason"])
    assert v2["expected"] == table["expected"][0]
    assert table["n_missing"].sum() == 0


@pytest.mark.slow
@every_form
@pytest.mark.parametrize("start", [2, 9])
def test_a_canary_that_grows_is_quiet(form, start):
    table = table_of(form, *split((start <= T) & (30 + 10 * (T - 9).clip(0) > ROW)))
    assert set(table["status"]) == {"ok"}
    assert table.filter(t=13)["n", "n_missing"].rows() == [(30, 0), (70, 0)]


@pytest.mark.slow
@every_form
@pytest.mark.parametrize("share", [30, 100])
def test_a_rollback_is_quiet(form, share):
    table = table_of(form, *split(T.is_between(9, 11) & (share > ROW)))
    assert both(table) == ("ooo" if share == 100 else "oooooo", "ooo")


@every_form
@pytest.mark.parametrize(("start", "expected"), [(0, "oooann"), (9, "ooann")])
def test_a_shadow_that_stops_is_an_alert_once(form, start, expected):
    table = table_of(form, P, pl.when(T.is_between(start, 10)).then(P + 0.01))
    assert both(table) == ("oooooo", expected)
    assert "stopped making predictions" in table.filter(status="alert")["reason"].item()


@every_form
def test_a_small_canary_takes_nothing_over(form):
    v1, v2 = split((T >= 9) & (ROW < 10))
    table = table_of(form, pl.when(T < 11).then(v1), v2)
    assert both(table)[0] == "oooann"
    keeps_null_predictions = form in ("wide", "wide turned long")
    assert alert_causes(table) == (
        {"stopped", "missing"} if keeps_null_predictions else {"stopped"}
    )


@every_form
def test_the_version_in_service_stays_in_alert_if_it_stops(form):
    table = table_of(form, *split(T >= 9, pl.when(T < 11).then(P)), until=14)
    assert both(table) == ("o", "ooaaa")
    # These logs drop the rows without a prediction, so the periods are empty.
    has_no_rows = form in ("log", "log of cases", "daily summaries")
    assert alert_causes(table) == {"no rows" if has_no_rows else "missing"}


@pytest.mark.parametrize("start", [0, 2])
def test_a_model_that_shadowed_the_reference_excuses_no_missing_prediction(start):
    table = table_of("wide", pl.when((T != 9) | (ROW < 50)).then(P), pl.when(start <= T).then(P))
    assert both(table) == ("oaoooo", "oooooo")
    assert alert_causes(table) == {"missing"}


def test_rows_that_no_version_served_are_missing_by_their_share_of_all_cases():
    lost = pl.when(T == 12).then(20).otherwise(2 + T % 2)
    frame = changed(FRAME, 100 - lost <= ROW, p=None)
    table = table_of("wide", *split((T >= 9) & (ROW < 30)), frame)
    assert both(table) == ("ooooao", "oooao")
    assert alert_causes(table) == {"missing"}


def test_a_canary_whose_own_rows_lack_predictions_stays_in_alert():
    is_v2 = (T >= 9) & (ROW < 30)
    log = changed(FRAME, is_v2 & (T >= 11), p=None).with_columns(model=pl.format("v{}", 1 + is_v2))
    table = watched_both_ways(log, rm.long("p", model="model"))
    assert both(table) == ("oooooo", "ooaaa")
    assert alert_causes(table) == {"missing"}


@pytest.mark.parametrize("form", FORMS[:3])
def test_a_version_may_take_over_one_segment(form):
    frame = FRAME.with_columns(g=ROW % 2)
    table = table_of(form, *split((T >= 10) & (pl.col("g") == 1)), frame, by="g")
    assert both(table.filter(g=0)) == ("oooooo", "")
    assert both(table.filter(g=1)) == ("oo", "oooo")


def test_a_model_that_never_predicts_is_named():
    with pytest.warns(rm.RegmetricsWarning, match="no prediction at all from 'q'"):
        watched(FRAME.with_columns(q=None), ["p", "q"])


REGIONS = FRAME.with_columns(g=ROW % 2)
G = pl.col("g")


@every_form
def test_a_segment_that_vanishes_at_a_promotion_is_an_alert(form):
    table = table_of(form, *split(T >= 9), REGIONS.filter((T < 9) | (G == 0)), by="g")
    assert both(table.filter(g=0)) == ("o", "ooooo")
    assert both(table.filter(g=1)) == ("oaaaan", "")
    assert alert_causes(table) == {"no rows"}


@every_form
def test_a_model_that_skips_a_day_is_one_alert_on_all_rows(form):
    table = table_of(form, pl.when(T != 10).then(P), P, REGIONS, by="g")
    assert statuses(table, model="v1") == "oonooo" * 2 + "ooaooo"
    assert alert_causes(table) == {"stopped"}


def test_the_model_of_a_small_region_may_be_replaced():
    model = pl.when(ROW >= 10).then(pl.lit("large")).otherwise(pl.format("v{}", 1 + (T >= 10)))
    table = watched(FRAME.with_columns(model=model), rm.long("p", model="model"))
    assert statuses(table, model="v1") == "oo"


@pytest.mark.parametrize("row", [None, "id"])
@pytest.mark.parametrize("lifetime", [1, 3])
def test_short_lived_versions_are_held_to_all_the_earlier_ones(lifetime, row):
    frame = varied(changed(REGIONS, (T >= 12) & (G == 1), p=60 * P))
    log = frame.with_columns(model=pl.format("v{}", T // lifetime))
    table = watched_both_ways(log, rm.long("p", model="model", row=row), by="g")
    in_service = table.filter(pl.col("n") > 0).sort("level", "g", "t")
    expected = watched(frame, by="g").sort("level", "g", "t")
    assert statuses(in_service) == statuses(expected) == "ooooaa" + "oooooo" + "ooooaa"
    assert in_service["expected"].to_list() == pytest.approx(expected["expected"].to_list())
    assert in_service["reason"][5].endswith("judged by the reference of the earlier versions")
    assert "alert" not in table.filter(n=0)["status"]


UNEQUAL_REGIONS = changed(REGIONS, G == 1, p=10 * P)
short_references = pytest.mark.filterwarnings("ignore:The reference varies so much")


@pytest.mark.slow
@short_references
@pytest.mark.parametrize("form", [*FORMS[:3], FORMS[4]])
@pytest.mark.parametrize(("pilot", "start"), [(0, 4), (1, 4), (0, 9), (1, 9)])
def test_a_rollout_by_region_is_quiet_until_it_breaks(form, pilot, start):
    is_v2 = ((pilot == G) & (start <= T)) | (T >= 11)
    v2 = pl.when((T == 13) & (pilot != G)).then(1000 * P).otherwise(P)
    table = table_of(form, *split(is_v2, v2), UNEQUAL_REGIONS, by="g")
    assert table.filter(status="alert")["model", "g", "t"].rows() == [
        ("v2", 1 - pilot, 13),
        ("v2", None, 13),
    ]
    assert alert_causes(table) == {"too high"}
    assert set(table.filter(level=0, t=10)["reason"]) == {
        "it serves a different mix of segments, so only its segments are judged"
    }


def test_a_version_for_a_new_market_is_still_judged_as_a_whole():
    is_new = (T >= 10) & (ROW < 30)
    table = table_of("log", *split(is_new, 60 * P), changed(REGIONS, is_new, g=2), by="g")
    assert statuses(table, model="v2", level=0) == "aaaa"
    assert alert_causes(table) == {"too high"}


@short_references
def test_a_random_canary_among_tiny_segments_is_judged_as_a_whole():
    shops = np.random.default_rng(0).integers(40, size=FRAME.height)
    table = table_of("wide", *split((T >= 8) & (ROW < 30)), FRAME.with_columns(g=shops), by="g")
    assert both(table.filter(level=0)) == ("oooooo", "oooooo")


def test_of_equally_large_daily_models_the_first_makes_the_reference():
    frame = periods(5, 5, rows=8).with_columns(
        model=pl.format("{} {}", T, pl.when(ROW < 4).then(pl.lit("a")).otherwise(pl.lit("b"))),
        p=pl.when(ROW < 4).then(P).otherwise(2 * P),
    )
    alone = watched(frame.filter(ROW < 4))["expected"][0]
    table = watched(frame, rm.long("p", model="model"))
    assert table["expected"].drop_nulls().to_list() == pytest.approx([alone] * 4)


@pytest.mark.parametrize("share", [30, 100])
def test_a_version_that_fails_from_its_first_row_is_an_alert(share):
    is_v2 = (T >= 11) & (share > ROW)
    log = changed(FRAME, is_v2, p=None).with_columns(model=pl.format("v{}", 1 + is_v2))
    table = watched_both_ways(log, rm.long("p", model="model"))
    assert both(table) == ("ooo" if share == 100 else "oooooo", "aaa")
    assert alert_causes(table) == {"missing"}


@pytest.mark.parametrize("form", ["wide", "log of cases", "daily summaries"])
def test_a_new_shadow_hides_no_missing_prediction_of_the_model_in_service(form):
    table = table_of(form, pl.when((T < 12) | (ROW < 40)).then(P), pl.when(T >= 9).then(P))
    assert both(table) == ("ooooaa", "ooooo")
    assert table.filter(model="v1", t=12)["n_missing"].item() == 60
