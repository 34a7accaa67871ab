"""How often 95% intervals hold the true value: ours, and SciPy's on the same samples.

Prints the figures of docs/uncertainty.md. It takes about a quarter of an hour.
"""

import numpy as np
import polars as pl
from scipy import special, stats

import polars_regmetrics as rm

METRICS = ["mae", "rmse", "r2", "bias"]
ERRORS = {
    "normal": stats.norm(),
    "t(5)": stats.t(5),
    "lognormal": stats.lognorm(1, loc=-np.exp(0.5)),
}
TRIALS = {30: 2000, 200: 2000, 1000: 1000, 10_000: 1000}
SPREAD = 3.0  # of the actual
rng = np.random.default_rng(0)


def truth(errors):
    mae = errors.expect(lambda e: e, lb=0) * 2  # the errors have mean 0
    return np.array([mae, errors.std(), 1 - errors.var() / SPREAD**2, 0])


def frame_of(y, e, **others):
    """Arrays of [trial, row] as one frame."""
    columns = {"y": y, "p": y + e, "trial": np.indices(y.shape)[0], **others}
    return pl.DataFrame({name: np.broadcast_to(a, y.shape).ravel() for name, a in columns.items()})


def ours(frame, metrics=METRICS, **options):
    table = rm.evaluate(frame, "y", "p", by="trial", metrics=metrics, confidence=0.95, **options)
    return np.stack([table.select(f"{m}_{end}" for m in metrics) for end in ("lower", "upper")], 1)


def terms(y, e, w):
    return np.stack([w, w * abs(e), w * e * e, w * e, w * y, w * y * y])


def from_sums(sums):
    _, absolute, squared, signed, y, yy = sums / sums[0]
    return np.stack([absolute, np.sqrt(squared), 1 - squared / (yy - y * y), signed])


def in_scipy(y, e, w):
    def statistic(y, e, w, axis):
        return from_sums(terms(y, e, w).sum(axis=-1))

    return stats.bootstrap((y, e, w), statistic, paired=True, n_resamples=1000, rng=rng)


def bca(rows, resampled):
    """SciPy's BCa with the jackknife taken from sums, as its own takes rows² steps."""
    total = rows.sum(axis=1, keepdims=True)
    left_out = from_sums(total - rows)
    pull = left_out.mean(axis=1, keepdims=True) - left_out
    acceleration = (pull**3).sum(axis=1) / (6 * (pull**2).sum(axis=1) ** 1.5)
    shift = special.ndtri((resampled < from_sums(total)).mean(axis=1))
    z = shift + special.ndtri([[0.025], [0.975]])
    levels = special.ndtr(shift + z / (1 - acceleration * z))
    return np.array([np.quantile(r, ends) for r, ends in zip(resampled, levels.T, strict=True)]).T


def peers(y, e, w):
    """BCa and percentile bounds: [method, trial, end, metric]."""
    n, results = y.shape[1], []
    for trial, sample in enumerate(zip(y, e, w, strict=True)):
        if n <= 1000 or trial == 0:
            result = in_scipy(*sample)
            bounds, resampled = np.array(result.confidence_interval), result.bootstrap_distribution
            if trial == 0:
                np.testing.assert_allclose(bca(terms(*sample), resampled), bounds, rtol=1e-6)
                counts = rng.multinomial(n, np.full(n, 1 / n), size=1000).T.astype(float)
        else:
            resampled = from_sums(terms(*sample) @ counts)
            bounds = bca(terms(*sample), resampled)
        results.append([bounds, np.quantile(resampled, [0.025, 0.975], axis=1)])
    return np.swapaxes(results, 0, 1)


def covered(bounds, true):
    return 100 * ((bounds[:, 0] <= true) & (true <= bounds[:, 1])).mean(axis=0)


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def independent_rows():
    row("Errors", "Rows", "Weights", *METRICS)
    gaps, widths = {"BCa": [], "percentile": []}, []
    for name, errors in ERRORS.items():
        for n, trials in TRIALS.items():
            for weighted in (False, True):
                y, e = rng.normal(0, SPREAD, (trials, n)), errors.rvs((trials, n), random_state=rng)
                w = rng.gamma(2, size=y.shape) if weighted else np.ones(y.shape)
                own = ours(frame_of(y, e, w=w), weights="w" if weighted else None)
                theirs = peers(y, e, w)
                rates = [covered(bounds, truth(errors)) for bounds in (own, *theirs)]
                cells = (f"{a:.1f} ({b:.1f})" for a, b, _ in zip(*rates, strict=True))
                row(name, f"{n:,}", "yes" if weighted else "no", *cells)
                gaps["BCa"] += [*(rates[0] - rates[1])]
                gaps["percentile"] += [*(rates[0] - rates[2])]
                widths += [*np.nanmedian(np.diff(own, axis=1) / np.diff(theirs[0], axis=1), 0)[0]]
    for method, gap in gaps.items():
        print(f"ours less {method}: {min(gap):+.1f} to {max(gap):+.1f}, mean {np.mean(gap):+.1f}")
    print(
        f"width over BCa's: {min(widths):.2f} to {max(widths):.2f}, median {np.median(widths):.2f}"
    )


def clusters():
    metrics, true = [*METRICS, "median_ae"], [*truth(stats.norm()), stats.norm.ppf(0.75)]
    cluster, y = np.arange(400) // 10, rng.normal(0, SPREAD, (2000, 400))
    e = (rng.normal(size=(2000, 40))[:, cluster] + rng.normal(size=y.shape)) / np.sqrt(2)
    frame = frame_of(y, e, cluster=cluster)
    row("40 clusters of 10 rows", *metrics)
    for column in (None, "cluster"):
        row(f"cluster={column}", *covered(ours(frame, metrics, cluster=column), true).round(1))


def equal_models():
    row("Errors", "Rows", *METRICS)
    for name, errors in ERRORS.items():
        for n in (30, 200, 2000):
            y = rng.normal(0, SPREAD, (2000, n))
            e, other = errors.rvs((2, *y.shape), random_state=rng)
            frame = frame_of(y, e, rival=y + other)
            tables = (
                rm.compare(frame, "y", "p", baseline="rival", by="trial", metric=m) for m in METRICS
            )
            row(name, n, *(f"{100 * (table['p_value'] < 0.05).mean():.1f}" for table in tables))


clusters()
equal_models()
independent_rows()
