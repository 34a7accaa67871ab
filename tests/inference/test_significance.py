"""Estimates, tests and intervals on small arrays, against SciPy and the formulas themselves."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import optimize, stats

from polars_regmetrics._inference.estimate import (
    FEW_EVENTS,
    NO_EVENTS,
    NO_VALUE,
    TOO_FEW_UNITS,
    UNEVEN_WEIGHTS,
    estimate_without_skew,
    jackknife_estimate,
)
from polars_regmetrics._inference.pooling import Pool
from polars_regmetrics._inference.significance import holm, interval, share_interval, t_test

EVEN = np.array([1.0, 2, 3, 4, 5, 6, 7])
SKEWED = np.array([1.0, 2, 1, 3, 2, 1, 2, 3, 2, 1, 2, 14])


def mean_of(*samples):
    """With each row's influence as the change that leaving it out would bring."""
    left_out = [x.mean() - (x.sum() - x) / (len(x) - 1) for x in samples]
    sums = [np.array([(x**power).sum() for x in left_out]) for power in range(1, 5)]
    n = np.array([len(x) for x in samples], dtype=float)
    return jackknife_estimate(np.array([x.mean() for x in samples]), sums, n**0, n, 1 / n)


def shape_of(x):
    """The skew of the mean, and its degrees of freedom."""
    n = len(x)
    return stats.skew(x) / np.sqrt(n), min(n - 1, 2 * n / (stats.kurtosis(x) + 2))


def test_an_estimate_has_the_moments_of_the_mean():
    estimate, n = mean_of(SKEWED), len(SKEWED)
    assert estimate.standard_error == pytest.approx(stats.sem(SKEWED))
    assert estimate.skew == pytest.approx(shape_of(SKEWED)[0])
    assert estimate.kurtosis == pytest.approx((stats.kurtosis(SKEWED) + 2) / n)


def test_power_sums_need_not_be_centred():
    x, one = SKEWED + 3, np.ones(1)
    estimate = jackknife_estimate(
        one, [one * (x**i).sum() for i in range(1, 5)], one, 12 * one, one / 12
    )
    assert estimate.skew == pytest.approx(shape_of(x)[0])
    assert estimate.kurtosis == pytest.approx((stats.kurtosis(x) + 2) / 12)


@pytest.mark.parametrize(
    ("value", "units", "effective", "reason"),
    [
        (1, 3, 2, ""),
        (np.nan, 3, 3, NO_VALUE),
        (1, 2, 2, TOO_FEW_UNITS),
        (1, 9, 1.9, UNEVEN_WEIGHTS),
    ],
)
def test_an_estimate_says_why_it_is_of_no_use(value, units, effective, reason):
    estimate = estimate_without_skew(
        *np.array([[value], [1], [1], [units], [effective]], dtype=float)
    )
    assert t_test(estimate, 0.025).reason == [reason]
    assert np.isnan(t_test(estimate, 0.025).p_value) == [bool(reason)]


@pytest.mark.parametrize("x", [EVEN, EVEN - 5])
def test_without_skew_it_is_students_t(x):
    expected, (p_value, *bounds, _) = stats.ttest_1samp(x, 0), t_test(mean_of(x), 0.05)
    assert p_value == pytest.approx(expected.pvalue)
    assert np.ravel(bounds) == pytest.approx(expected.confidence_interval(0.9))
    assert np.ravel(interval(mean_of(x), 0.05)[:2]) == pytest.approx(np.ravel(bounds))


@pytest.mark.parametrize("sign", [1, -1])
def test_skew_never_counts_for_a_finding(sign):
    assert t_test(mean_of(sign * SKEWED), 0.025).p_value == pytest.approx(
        stats.ttest_1samp(SKEWED, 0).pvalue
    )


@pytest.mark.parametrize("sign", [1, -1])
def test_skew_counts_against_a_finding_by_the_cornish_fisher_term(sign):
    x, (g, degrees) = 8 - SKEWED, shape_of(SKEWED)

    def critical(tail):
        q = stats.t.isf(tail, degrees)
        return q + g * (2 * q**2 + 1) / 6

    p_value, *bounds, _ = t_test(mean_of(sign * x), 0.025)
    assert critical(p_value / 2) == pytest.approx(x.mean() / stats.sem(x))
    expected = x.mean() + stats.sem(x) * np.array([-critical(0.025), stats.t.isf(0.025, 11)])
    assert np.sort(sign * np.ravel(bounds)) == pytest.approx(expected)


def test_an_interval_solves_halls_equation():
    g, degrees = shape_of(SKEWED)

    def bound(q):
        t = optimize.brentq(lambda t: t + g * t**2 / 3 + g**2 * t**3 / 27 + g / 6 - q, -99, 99)
        return SKEWED.mean() - t * stats.sem(SKEWED)

    q = stats.t.isf(0.025, degrees)
    assert np.ravel(interval(mean_of(SKEWED), 0.025)[:2]) == pytest.approx([bound(q), bound(-q)])


def test_a_difference_of_independent_means():
    other = 3 * SKEWED[2:]
    gap, errors = (
        mean_of(SKEWED).minus(mean_of(other)),
        np.array([stats.sem(SKEWED), stats.sem(other)]),
    )
    welch = stats.ttest_ind(SKEWED, other, equal_var=False).statistic
    assert gap.value / gap.standard_error == pytest.approx(welch)
    third = np.array([shape_of(SKEWED)[0], -shape_of(other)[0]]) @ errors**3
    assert (gap.skew, gap.typical_skew) == pytest.approx([third / np.hypot(*errors) ** 3] * 2)
    fourth = np.concatenate([mean_of(x).kurtosis for x in (SKEWED, other)]) @ errors**4
    assert gap.kurtosis == pytest.approx(fourth / np.hypot(*errors) ** 4)
    assert gap.effective_units == pytest.approx(10)
    assert gap.size == 2


@pytest.mark.parametrize("hits", [0, 3, 19, 20])
def test_a_share_of_rows_gets_the_exact_binomial_interval(hits):
    found = share_interval(mean_of(1.0 * (np.arange(20) < hits)), 0.025, of_rows=True)
    assert np.ravel(found[:2]) == pytest.approx(stats.binomtest(hits, 20).proportion_ci())


def test_a_share_of_few_clusters_counts_fewer_rows_than_its_variance_suggests():
    shares = np.array([0.2, 0.3, 0.25, 0.4, 0.35])
    rows = 0.3 * 0.7 / stats.sem(shares) ** 2 + 1
    rows *= (stats.t.isf(0.025, rows - 1) / stats.t.isf(0.025, 4)) ** 2
    hits, misses = 0.3 * rows, 0.7 * rows
    expected = stats.beta.ppf(0.025, hits, misses + 1), stats.beta.isf(0.025, hits + 1, misses)
    found = share_interval(mean_of(shares), 0.025, of_rows=False)
    assert np.ravel(found[:2]) == pytest.approx(expected)


def test_holm_counts_only_the_tests_that_were_made():
    found = holm(np.array([0.04, np.nan, 0.01, 0.03, 0.9]))
    assert found == pytest.approx([0.09, np.nan, 0.04, 0.09, 0.9], nan_ok=True)


def pooled(samples, family, events=None):
    rows = np.array([len(x) for x in samples], dtype=float)
    pool = Pool(np.array(family), rows, rows if events is None else np.array(events))
    return pool.prepare_for_test(mean_of(*samples))


def test_a_segment_takes_the_mean_shape_of_its_own_family():
    estimate = pooled([EVEN, SKEWED, EVEN], family=[0, 0, 1])
    skewness = 12 / 19 * stats.skew(SKEWED)
    assert estimate.typical_skew == pytest.approx(
        [skewness / np.sqrt(7), skewness / np.sqrt(12), 0]
    )
    own = np.array([stats.kurtosis(x) + 2 for x in (EVEN, SKEWED)])
    assert estimate.kurtosis == pytest.approx([own @ [7, 12] / 19 / 7, own[1] / 12, own[0] / 7])


def test_the_less_favourable_of_the_two_skews_counts():
    even = mean_of(EVEN)
    against, helping = (replace(even, typical_skew=np.array([g])) for g in (-0.3, 0.3))
    own = replace(helping, skew=against.typical_skew)
    plain, *others = (t_test(e, 0.025).p_value[0] for e in (even, helping, against, own))
    assert others[0] == pytest.approx(plain)
    assert others[1] == others[2] > 2 * plain


@pytest.mark.parametrize(
    ("events", "is_floored"),
    [((19, 30), True), ((20, 30), False), ((19, 131), False), ((0, 0), False)],
)
def test_few_events_give_the_standard_error_of_like_rows_from_the_whole(events, is_floored):
    calm, wild = np.tile([-1.0, 1], 50), np.tile([-9.0, 9], 100)
    variance = np.average([calm.var(ddof=1), wild.var(ddof=1)], weights=[100, 200])
    expected = [np.sqrt(variance / 100) if is_floored else stats.sem(calm), stats.sem(wild)]
    assert pooled([calm, wild], [0, 0], events).standard_error == pytest.approx(expected)


def test_a_whole_with_few_events_or_none_says_so():
    x = np.tile(EVEN, 10)
    assert list(pooled([x, x, x], [0, 0, 1], (9, 10, 20)).reason) == [FEW_EVENTS, FEW_EVENTS, ""]
    assert list(pooled([x, x**0], [0, 1], (0, 0)).reason) == ["", NO_EVENTS]
