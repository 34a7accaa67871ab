"""Measure how often intervals, verdicts and findings are wrong, and how often they find a fault.

Arguments choose among the parts, each of a few minutes: compare, segments, power, coverage, folds,
rank, check, blocks, law, alerts, and search or report followed by kinds of data. On the real data
of `real.py` there are weeks, real_verdicts, real_coverage, monitoring, true_year and endings.

It prints the figures of the manual. An entry such as `mae 4.1 ( 12)` gives the percentage of runs
with a false finding, then the percentage of results that were not tested.
"""

import math
import sys
import warnings
from dataclasses import replace
from itertools import product

import numpy as np
import polars as pl
from real import endings, monitoring, real_coverage, real_verdicts, true_year, weeks
from scipy import stats
from simulated import KINDS, SPREAD, breaches, equal_models, gate_case, noise

import polars_regmetrics as rm
from polars_regmetrics._inference.comparison import (
    comparison,
)
from polars_regmetrics._inference.confidence import Confidence
from polars_regmetrics._inference.estimator import Estimator
from polars_regmetrics._requests.pairing import pair_with_baseline
from polars_regmetrics._requests.resolution import request_for
from polars_regmetrics._scans.sample import scan_sample

METRICS = ("mae", "rmse", "r2", "bias")
ROWS = 100  # in each segment
RUNS = {1: 2000, 50: 400, 300: 200}  # the number of runs for each number of segments


def scenarios(kinds=KINDS, segment_counts=RUNS):
    """Yield each combination of kind of data, weighting, clustering and number of segments.

    Each is a tuple of a title, the kind, the number of segments, keyword arguments for
    `equal_models`, and the matching `weights` and `cluster` arguments for the library.
    """
    for kind, uneven, clustered, segments in product(
        kinds, (False, True), (False, True), segment_counts
    ):
        design = {"uneven": uneven, "clustered": clustered}
        options = {"weights": "w" if uneven else None, "cluster": "cluster" if clustered else None}
        labels = (
            kind,
            "uneven" if uneven else "even",
            "clusters" if clustered else "rows",
            segments,
        )
        yield " ".join(f"{label!s:9}" for label in labels), kind, segments, design, options


def pair(kind, metric):
    """Return the names of two columns of `equal_models` that are equally good by this metric."""
    return ("low", "high") if kind == "claims" and metric in ("rmse", "r2") else ("a", "b")


def estimator_by_run(request, keys):
    """Scan many runs at once, and return an `Estimator` by `keys`, the first of which is the run.

    Segments are pooled only within a run, as if each run were a separate call.
    """
    estimator = Estimator(scan_sample(request, keys), Confidence())
    estimator.pool = replace(estimator.pool, family=estimator.table[keys[0]].to_numpy())
    return estimator


def alarms(p_values, runs):
    """Return the share of runs with a significant p-value, and the share of p-values that are NaN.

    The level is 5% after Bonferroni's correction within a run. Holm's method finds something
    exactly when Bonferroni's does.
    """
    p = np.asarray(p_values, dtype=float).reshape(runs, -1)
    has_finding = (p * np.isfinite(p).sum(axis=1, keepdims=True) < 0.05).any(axis=1)
    return has_finding.mean(), np.isnan(p).mean()


def compared(frame, model, baseline, metric, **options):
    """Return an array of the p-value of `model` against `baseline` in each run and segment."""
    request = request_for(
        frame, "y", model, baseline=baseline, by=["run", "segment"], metrics=metric, **options
    )
    paired = pair_with_baseline(request, "compare")
    return comparison(estimator_by_run(paired, paired.keys))["p_value"].to_numpy()


def against_others(frame, metric, **options):
    """Return an array of the p-value of each segment of `a` against the other rows of its run."""
    tables = (
        rm.compare_segments(run, "y", "a", by="segment", metric=metric, **options)
        for run in frame.partition_by("run")
    )
    return pl.concat(tables)["p_value"].to_numpy()


def print_rates(title, results):
    """Print one line with each metric's percentages of false findings and of untested results.

    A "!" marks more than 7.5% of false findings.
    """
    texts = (
        f"{name} {100 * false_rate:4.1f}{'!' if false_rate > 0.075 else ' '}({100 * untested:3.0f})"
        for name, (false_rate, untested) in results.items()
    )
    print(title, *texts, sep=" | ", flush=True)


def compare():
    """Print how often `compare` finds a difference between equal models, in each scenario."""
    for title, kind, segments, design, options in scenarios():
        runs = RUNS[segments]
        frame = equal_models(kind, segments, ROWS, runs=runs, **design)
        print_rates(
            f"compare {title}",
            {m: alarms(compared(frame, *pair(kind, m), m, **options), runs) for m in METRICS},
        )


def segments(runs=100):
    """Print how often `compare_segments` finds that one of 50 alike segments differs."""
    for title, kind, count, design, options in scenarios(segment_counts=(50,)):
        frame = equal_models(kind, count, ROWS, runs=runs, **design)
        rates = {m: alarms(against_others(frame, m, **options), runs) for m in METRICS}
        print_rates(f"segments {title}", rates)


def search(*kinds, runs=100):
    """Print how often `worst_segments` finds a segment where all are alike, in each scenario.

    R² is left out: it is not a mean of row losses, so the search refuses it.
    """
    for title, kind, segments, design, options in scenarios(kinds):
        outcomes = {metric: [] for metric in ("mae", "rmse", "bias")}
        for seed in range(runs):
            frame = equal_models(
                kind, segments, {1: 1000, 50: ROWS, 300: 40}[segments], seed=seed, **design
            )
            frame = frame.cast({"segment": pl.String})
            for metric, results in outcomes.items():
                p = frame.reg.worst_segments(
                    "y", "a", features=["segment", "x", "z"], metric=metric, **options
                )["p_adjusted"]
                results.append(((p < 0.05).any(), p.is_null().mean() or 0))
        print_rates(
            f"search {title}",
            {metric: np.mean(results, axis=0) for metric, results in outcomes.items()},
        )


def report(*kinds, runs=120):
    """Print the percentage of reports that flag each kind of finding though nothing is wrong.

    The runs cycle through the scenarios and metrics, since each report takes a second.
    """
    for kind in kinds:
        flags = []
        settings = list(product(scenarios([kind], (50,)), METRICS))
        for seed in range(runs):
            (_, _, _, design, options), metric = settings[seed % len(settings)]
            frame = equal_models(kind, 50, 60, seed=seed, calibrated=True, **design)
            page = frame.reg.report(
                "y",
                "a",
                by="segment",
                features=["x", "z"],
                metrics=metric,
                index=pl.col("cluster") % 12,
                every=1,
                **options,
            )
            flags.append(page.findings.group_by("kind").agg(pl.col("flagged").any()))
            # Two equal models, of which neither is better in any segment.
            frame = equal_models(kind, 50, 60, seed=seed, **design)
            page = frame.reg.report("y", ["a", "b"], by="segment", metrics=metric, **options)
            is_flagged = page.findings.filter("flagged", kind="segment").height > 0
            flags.append(pl.DataFrame({"kind": ["segment, two models"], "flagged": [is_flagged]}))
        shares = pl.concat(flags).group_by("kind").agg(100 * pl.sum("flagged") / runs).sort("kind")
        print("report", kind, {name: round(share, 1) for name, share in shares.rows()}, flush=True)


def alerts(runs=100):
    """Print the share of periods in which `monitor` alerts though nothing changed.

    There are 5 segments and 26 reference periods, with 50 or 1,000 rows in each.
    """
    for kind, rows in product(KINDS, (50, 1000)):
        count = runs * 50 // rows + 10
        period = pl.int_range(pl.len()) // rows % 52
        frame = equal_models(kind, 5, 52 * rows, runs=count).with_columns(t=period)
        options = {"index": "t", "every": 1, "reference": (0, 26), "by": "segment"}
        rates = {}
        for metric in ("mae", "rmse", "bias"):
            table = frame.reg.monitor("y", rm.long("a", model="run"), metric=metric, **options)
            rates[metric] = (
                f"{table.filter(status='alert').n_unique(['model', 't']) / count / 26:.1%}"
            )
        print("quiet periods with an alert", kind, rows, rates, flush=True)


def power(runs=1000):
    """Print how often the tests detect a segment with 1.5 times the error, or a bias of 500."""
    frame = equal_models("normal", 20, 200, runs=runs)
    error = pl.col("a") - pl.col("y")
    is_first = pl.col("segment") == 0
    frame = frame.with_columns(a=pl.col("y") + error * pl.when(is_first).then(1.5).otherwise(1))
    for metric in METRICS[:3]:
        rates = (
            (p.reshape(runs, -1)[:, 0] * 20 < 0.05).mean()
            for p in (compared(frame, "a", "b", metric), against_others(frame, metric))
        )
        print(
            "1.5× the error in 1 of 20:",
            metric,
            "compare {:.1%}, others {:.1%}".format(*rates),
        )
    for metric in METRICS[:2]:
        tables = (
            run.cast({"segment": pl.String}).reg.worst_segments(
                "y", "a", features="segment", metric=metric
            )
            for run in frame.partition_by("run")[:300]
        )
        print(
            "  search",
            metric,
            np.mean(
                [t["segment"][0] == "segment = 0" and t["p_adjusted"][0] < 0.05 for t in tables]
            ),
        )
    for kind, uneven in product(KINDS, (False, True)):
        far_too_high = pl.col("a") + pl.when(is_first).then(500).otherwise(0)
        weights = "w" if uneven else None
        few_clusters = equal_models(kind, 1, 1000, runs=400, uneven=uneven).with_columns(
            a=far_too_high, day=pl.int_range(pl.len()) % 5
        )
        many_segments = equal_models(kind, 100, ROWS, runs=200, uneven=uneven).with_columns(
            a=far_too_high
        )
        rates = []
        for metric in METRICS:
            p_few = compared(few_clusters, "a", "b", metric, weights=weights, cluster="day")
            p_first = compared(many_segments, "a", "b", metric, weights=weights)[::100]
            rates.append(
                f"{metric} {(p_few < 0.05).mean():.1%} {(p_first * 100 < 0.05).mean():.1%}"
            )
        print(
            f"500 too high, on 5 clusters and in 1 of 100: {kind} {weights}",
            *rates,
            sep=" | ",
            flush=True,
        )


def coverage(runs=4000):
    """Print the percentage of 95% intervals that contain the true value, on simulated errors."""
    distributions = {
        "normal": stats.norm(),
        "t(5)": stats.t(5),
        "lognormal": stats.lognorm(1, loc=-math.exp(0.5)),
    }
    designs = [*product(distributions, (30, 200, 1000), [False]), ("normal", 200, True)]
    for kind, rows, clustered in designs:
        distribution = distributions[kind]
        truth = {
            "mae": 2 * distribution.expect(lambda e: e, lb=0),
            "rmse": distribution.std(),
            "r2": 1 - distribution.var() / SPREAD**2,
            "bias": 0,
        }
        frame = equal_models(kind, 1, rows, runs=runs, clustered=clustered)
        table = frame.reg.evaluate(
            "y", "a", by="run", confidence=0.95, cluster="cluster" if clustered else None
        )
        covered = (
            pl.lit(true).is_between(f"{m}_lower", f"{m}_upper").fill_null(False).mean().alias(m)
            for m, true in truth.items()
        )
        print(
            "coverage",
            kind,
            rows,
            "clustered" if clustered else "",
            {m: round(100 * v, 1) for m, v in table.select(covered).row(0, named=True).items()},
        )


def cross_validated(rng, rows=100, features=5):
    """Return out-of-fold predictions of two equally good regressions, from 5 repeats of 5 folds.

    The columns are `repeat`, `fold`, `y`, `a` and `b`. Each model uses its own half of the
    features.
    """
    x = rng.normal(size=(rows, 2 * features))
    y = 0.3 * x.sum(axis=1) + rng.normal(size=rows)
    parts = []
    for repeat in range(5):
        fold = rng.permutation(rows) % 5
        fitted = {"a": np.empty(rows), "b": np.empty(rows)}
        for k, (name, inputs) in product(range(5), zip("ab", np.hsplit(x, 2), strict=True)):
            fitted[name][fold == k] = (
                inputs[fold == k] @ np.linalg.lstsq(inputs[fold != k], y[fold != k])[0]
            )
        parts.append(pl.DataFrame({"repeat": repeat, "fold": fold, "y": y, **fitted}))
    return pl.concat(parts)


def folds(runs=1000):
    """Print how often `compare` names a winner among equal models, with and without `folds=`."""
    rng = np.random.default_rng(0)
    frame = pl.concat(cross_validated(rng).with_columns(run=run) for run in range(runs))
    for columns in (None, ["repeat", "fold"]):
        table = frame.reg.compare("y", "a", baseline="b", by="run", folds=columns)
        print(f"false winners with folds={columns}: {(table['p_value'] < 0.05).mean():.1%}")


def rank(runs=1000, models=8):
    """Print how often `rank` keeps the best and the worst model in its best set.

    The best model leads by only 0.1%, and the worst has 1.5 times its error.
    """
    for kind, (rows, per) in product(KINDS[:3], ((200, None), (1000, "cluster"), (50, "cluster"))):
        frame = equal_models(kind, 1, rows, runs=runs)
        rng = np.random.default_rng(1)
        factors = [1, *[1.001] * (models - 2), 1.5]
        errors = {
            f"m{i}": frame["y"] + factor * noise(rng, kind, frame.height)
            for i, factor in enumerate(factors)
        }
        board = frame.with_columns(**errors).reg.rank(
            "y", list(errors), by="run", metric="mae", per=per
        )
        kept = dict(board.group_by("model").agg(pl.mean("in_best_set")).rows())
        print(
            f"rank {kind}, {rows} rows, per={per}: keeps the best {kept['m0']:.1%}, the worst "
            f"{kept[f'm{models - 1}']:.1%}"
        )


def check(runs=200):
    """Print how often `check` with a 2% margin passes an equal model, and one 2% or 3% worse."""

    def pass_rate(kind, segments, rows, factor, runs, **options):
        """Return, as text, the percentage of runs that pass with `factor` times the error."""

        def passes_once(seed):
            frame = equal_models(kind, segments, rows, seed=seed)
            frame = frame.with_columns(a=pl.col("y") + factor * (pl.col("a") - pl.col("y")))
            return frame.reg.check("y", "a", baseline="b", margin=0.02, **options).passed

        return f"{np.mean([*map(passes_once, range(runs))]):.1%}"

    for kind in KINDS:
        print(
            f"check {kind}: equal passes",
            pass_rate(kind, 100, 1000, 1, runs, by="segment"),
            flush=True,
        )
    for kind, factor in product(KINDS[:3], (1.02, 1.03)):
        print(
            f"check {kind}: {factor} times the error passes",
            pass_rate(kind, 1, 10_000, factor, 5 * runs),
            flush=True,
        )


def blocks(runs=100):
    """Print in how many runs `check` fails any of 20 small segments, for an equally good model.

    The model's errors are independent of the baseline's.
    """
    for kind, rows in product(KINDS, (7, 30, 200)):
        frames = equal_models(kind, 20, rows, runs=runs).partition_by("run")
        rates = {}
        for metric, ratio in product(METRICS[:2], (2.0, None)):
            rules = {"baseline": "b", "by": "segment", "margin": 0.02, "max_ratio": ratio}
            tables = (frame.reg.check("y", "a", metric=metric, **rules).table for frame in frames)
            rates[metric, ratio] = sum("fail" in t.filter(level=1)["status"] for t in tables)
        print(f"blocked of {runs}", kind, rows, rates, flush=True)


def law(frames=1000, pairs=10):
    """Print the seeds of random cases in which larger errors got a better status from `check`."""
    results = [breaches(*gate_case(seed, pairs)) for seed in range(frames)]
    broken = [seed for seed, (rows, _) in enumerate(results) if rows.height]
    failed = sum(count for _, count in results)
    print(f"{frames * pairs:,} cases with {failed:,} failed rules; seeds with a breach: {broken}")


if __name__ == "__main__":
    warnings.simplefilter("ignore", rm.RegmetricsWarning)
    kinds = [name for name in sys.argv if name in KINDS] or KINDS
    synthetic = (
        compare,
        segments,
        power,
        coverage,
        folds,
        rank,
        check,
        blocks,
        law,
        alerts,
        search,
        report,
    )
    real = (weeks, real_verdicts, real_coverage, monitoring, true_year, endings)
    for part in (*synthetic, *real):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            if part in (search, report):
                part(*kinds)
            else:
                part()
