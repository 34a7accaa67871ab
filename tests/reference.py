"""Textbook formulas in exact arithmetic. Nothing here comes from the library.

Each function takes lists of Fractions, `y`, `p` and `w`, from which rows that do not count are
already gone. It raises ZeroDivisionError where the metric is null.
"""

from fractions import Fraction
from math import inf

import mpmath

mpmath.mp.dps = 120


def real(x):
    """Convert a number to a high-precision float."""
    return mpmath.mpf(x.numerator) / x.denominator if isinstance(x, Fraction) else mpmath.mpf(x)


def mean(values, w):
    values = list(values)
    if inf in values:
        return inf
    if not all(isinstance(v, Fraction | int) for v in values):
        values, w = [real(v) for v in values], [real(v) for v in w]
    return sum(v * k for v, k in zip(values, w, strict=True)) / sum(w)


def mean_loss(loss, w, *columns):
    """Return the weighted mean of a loss, which takes one value from each column."""
    return mean((loss(*row) for row in zip(*columns, strict=True)), w)


def cov(a, b, w):
    mean_a, mean_b = mean(a, w), mean(b, w)
    return mean_loss(lambda s, t: (s - mean_a) * (t - mean_b), w, a, b)


def sqrt(x):
    return mpmath.sqrt(real(x))


def quantile_of(values, w, level):
    """Return the weighted quantile: the midpoint of the values that minimise the pinball loss."""

    def reached(value):
        return sum(k for v, k in zip(values, w, strict=True) if v <= value) / sum(w)

    low = min(v for v in values if reached(v) >= level)
    high = min(v for v in values if reached(v) > level)
    return (low + high) / 2


def ranks(values, w):
    """Return each value's weighted mid-rank: the weight below it, plus half that of its ties."""
    pairs = list(zip(values, w, strict=True))
    return [sum(k if v < x else k / 2 for v, k in pairs if v <= x) for x in values]


def ape(y, p):
    """Return the absolute percentage error of one row, as a fraction."""
    return 0 if y == p else inf if y == 0 else abs((p - y) / y)


def mae(y, p, w):
    return mean_loss(lambda y, p: abs(y - p), w, y, p)


def mse(y, p, w):
    return mean_loss(lambda y, p: (y - p) ** 2, w, y, p)


def rmse(y, p, w):
    return sqrt(mse(y, p, w))


def median_ae(y, p, w):
    return quantile_of([abs(s - t) for s, t in zip(y, p, strict=True)], w, Fraction(1, 2))


def max_error(y, p, w):
    return max(abs(s - t) for s, t in zip(y, p, strict=True))


def bias(y, p, w):
    return mean(p, w) - mean(y, w)


def huber(y, p, w, delta=1):
    def loss(y, p):
        return (y - p) ** 2 / 2 if abs(y - p) <= delta else delta * abs(y - p) - delta**2 / 2

    delta = Fraction(delta)
    return mean_loss(loss, w, y, p)


def log_cosh(y, p, w):
    return mean_loss(lambda y, p: mpmath.log(mpmath.cosh(real(y - p))), w, y, p)


def within(y, p, w, tolerance, relative=False):
    # The documented comparison is of the Float64 error, so the exact one is rounded first.
    size = ape if relative else lambda y, p: abs(y - p)
    return mean_loss(lambda y, p: int(float(size(y, p)) <= tolerance), w, y, p)


def msle(y, p, w):
    return mean_loss(lambda y, p: (mpmath.log(real(1 + y)) - mpmath.log(real(1 + p))) ** 2, w, y, p)


def rmsle(y, p, w):
    return sqrt(msle(y, p, w))


def mape(y, p, w, zeros="keep"):
    kept = [row for row in zip(y, p, w, strict=True) if zeros == "keep" or row[0] != 0]
    return mean([ape(y, p) for y, p, _ in kept], [w for _, _, w in kept])


def median_ape(y, p, w):
    return quantile_of(list(map(ape, y, p)), w, Fraction(1, 2))


def smape(y, p, w):
    return mean_loss(lambda y, p: 0 if y == p else abs(y - p) / ((abs(y) + abs(p)) / 2), w, y, p)


def wape(y, p, w):
    return mae(y, p, w) / mean(map(abs, y), w)


def relative_bias(y, p, w):
    return bias(y, p, w) / mean(map(abs, y), w)


def nrmse(y, p, w, normalize="mean"):
    size = {"mean": abs(mean(y, w)), "range": max(y) - min(y), "std": sqrt(cov(y, y, w))}
    return rmse(y, p, w) / real(size[normalize])


def r2(y, p, w):
    return 1 - mse(y, p, w) / cov(y, y, w)


def adjusted_r2(y, p, w, n_features):
    return 1 - (1 - r2(y, p, w)) * (len(y) - 1) / max(len(y) - n_features - 1, 0)


def explained_variance(y, p, w):
    e = [s - t for s, t in zip(y, p, strict=True)]
    return 1 - cov(e, e, w) / cov(y, y, w)


def tweedie_deviance(y, p, w, power):
    def deviance(y, p):
        if y == p:
            return 0
        y = real(y)
        p = real(p)
        a = 1 - real(power)
        b = 2 - real(power)
        if power == 0:
            return (y - p) ** 2
        if power == 1:
            return 2 * ((y * mpmath.log(y / p) if y else 0) - y + p)
        if power == 2:
            return 2 * (mpmath.log(p / y) + y / p - 1)
        return 2 * (max(y, 0) ** b / (a * b) - y * p**a / a + p**b / b)

    return mean_loss(deviance, w, y, p)


def poisson_deviance(y, p, w):
    return tweedie_deviance(y, p, w, 1)


def gamma_deviance(y, p, w):
    return tweedie_deviance(y, p, w, 2)


def d2_tweedie(y, p, w, power):
    best = max(mean(y, w), 0) if power else mean(y, w)  # a prediction cannot go below 0
    constant = real(tweedie_deviance(y, [best] * len(y), w, power)) if len(set(y)) > 1 else 0
    return 1 - real(tweedie_deviance(y, p, w, power)) / constant


def pinball(y, p, w, quantile, scale=None):
    def loss(y, p, q, s):
        return (q * max(y - p, 0) + (1 - q) * max(p - y, 0)) / s

    levels = quantile if isinstance(quantile, list) else [Fraction(quantile)] * len(y)
    return mean_loss(loss, w, y, p, levels, scale or [1] * len(y))


def d2_pinball(y, p, w, quantile):
    best = min(pinball(y, [constant] * len(y), w, quantile) for constant in y)
    return 1 - pinball(y, p, w, quantile) / best


def d2_absolute_error(y, p, w):
    return 1 - mae(y, p, w) / min(mae(y, [constant] * len(y), w) for constant in y)


def pearson(y, p, w):
    return real(cov(y, p, w)) / sqrt(cov(y, y, w) * cov(p, p, w))


def spearman(y, p, w):
    return pearson(ranks(y, w), ranks(p, w), w)


def concordance(y, p, w):
    if len(set(y)) == 1:
        raise ZeroDivisionError
    return 2 * cov(y, p, w) / (cov(y, y, w) + cov(p, p, w) + (mean(y, w) - mean(p, w)) ** 2)


def kge(y, p, w):
    parts = pearson(y, p, w), sqrt(cov(p, p, w) / cov(y, y, w)), real(mean(p, w) / mean(y, w))
    return 1 - sqrt(sum((part - 1) ** 2 for part in parts))


def gini(y, p, w):
    def over_pairs(order):
        everyone = list(zip(y, order, w, strict=True))
        return sum(
            w1 * w2 * (y1 - y2) for y1, o1, w1 in everyone for y2, o2, w2 in everyone if o1 > o2
        )

    return Fraction(over_pairs(p)) / over_pairs(y)


def mase(y, p, w, scale):
    return mean_loss(lambda y, p, s: abs(y - p) / s, w, y, p, scale)


def rmsse(y, p, w, scale):
    return sqrt(mean_loss(lambda y, p, s: (y - p) ** 2 / s, w, y, p, scale))


def skill(y, p, w, baseline, metric="rmse"):
    return 1 - real(globals()[metric](y, p, w)) / real(globals()[metric](y, baseline, w))


def coverage(y, p, w, lower, upper):
    return mean_loss(lambda y, low, high: int(low <= y <= high), w, y, lower, upper)


def interval_width(y, p, w, lower, upper):
    return mean([high - low for low, high in zip(lower, upper, strict=True)], w)


def interval_score(y, p, w, lower, upper, level, scale=None):
    def score(y, low, high, s):
        miss = low - y if y < low else y - high if y > high else 0
        return (high - low + 2 / (1 - Fraction(level)) * miss) / s

    return mean_loss(score, w, y, lower, upper, scale or [1] * len(y))


def weighted_interval_score(y, p, w, quantiles, part=None):
    """Compute WIS from the median's error and one interval's score, not from pinball losses."""
    (tail, lower), (_, median), (_, upper) = sorted(quantiles.items())
    if part == "dispersion":  # the score of an actual that lies inside
        return Fraction(tail) * mae(lower, upper, w) / Fraction(3, 2)
    if part:  # the penalties, with the actuals of the other side moved onto the bound
        moved = min if part == "overprediction" else max
        bounds = (median, lower if moved is min else upper)
        off, outside = (mae(list(map(moved, y, bound)), bound, w) for bound in bounds)
        return (off / 2 + outside) / Fraction(3, 2)
    interval = interval_score(y, p, w, lower, upper, 1 - 2 * Fraction(tail))
    return (mae(y, median, w) / 2 + Fraction(tail) * interval) / Fraction(3, 2)


def error_quantile(y, p, w, quantile):
    return quantile_of([abs(s - t) for s, t in zip(y, p, strict=True)], w, Fraction(quantile))


def crps(y, p, w, fair=False):
    def score(y, samples):
        m = len(samples)
        pairs = sum(abs(a - b) for a in samples for b in samples)
        return sum(abs(x - y) for x in samples) / m - pairs / (2 * m * (m - fair))

    return mean_loss(score, w, y, p)


def crps_normal(y, p, w, sd):
    """Compute the CRPS as E|X - y| - E|X - X'| / 2, from the mean of a folded normal."""

    def folded(centre, sd):
        return 2 * sd**2 * mpmath.npdf(centre, 0, sd) + centre * (1 - 2 * mpmath.ncdf(-centre / sd))

    return mean_loss(
        lambda y, p, s: folded(real(p - y), real(s)) - folded(0, sqrt(2 * s * s)) / 2, w, y, p, sd
    )


def log_score_normal(y, p, w, sd):
    return mean_loss(
        lambda y, p, s: -mpmath.log(mpmath.npdf(real(y), real(p), real(s))), w, y, p, sd
    )
