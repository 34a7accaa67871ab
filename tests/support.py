"""Every metric with typical options, random frames to run them on, and the expected values."""

import inspect
import math
import os
import re
import warnings
from dataclasses import dataclass, field
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import reference
from hypothesis import note
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import polars_regmetrics as rm

ENGINES = ["in-memory", "streaming"]
ROOT = Path(__file__).parent.parent
COLUMNS = ("y", "p", "base", "lo", "hi", "scale", "q")
MARKUP = "<img src=x onerror=alert(1)>'\"\\ {{7*7}} a.b[0] 서울</svg></style>"
SAMPLES = ["p", "base", "lo"]
POLARS_1 = pl.__version__.startswith("1.")


@dataclass
class Variant:
    """A metric with one choice of options. An option may name a column of `COLUMNS`."""

    name: str
    options: dict = field(default_factory=dict)

    def __str__(self):
        return "-".join(
            [self.name, *(str(v) for v in self.options.values() if type(v) is not dict)]
        )

    @property
    def metric(self):
        return getattr(rm, self.name).with_options(**self.options)

    @property
    def columns(self):
        """The columns that the metric reads."""
        if "quantiles" in self.options:
            return ["y", *self.options["quantiles"].values()]
        if self.name == "crps":
            return ["y", *SAMPLES]
        extra = [value for value in self.options.values() if value in COLUMNS]
        return ["y", *extra] if "lower" in self.options else ["y", "p", *extra]

    @property
    def merges(self):
        """Whether the metric can be computed from partial results, which a median cannot."""
        return self.options.get("metric", self.name) not in ORDER_STATISTICS

    def expr(self, weights=None, actual="y", predicted="p"):
        """Return the metric as an expression on the test frames' columns."""
        if self.name == "crps":
            has_all = pl.all_horizontal(pl.col(name).is_not_null() for name in SAMPLES)
            predicted = pl.when(has_all).then(pl.concat_list(SAMPLES))
        pair = [actual] if self.options.keys() & {"lower", "quantiles"} else [actual, predicted]
        return getattr(rm, self.name)(*pair, weights=weights, **self.options)

    def in_domain(self, row):
        """Return whether the metric is defined for a row's values."""
        power = {"poisson_deviance": 1, "gamma_deviance": 2}.get(self.name)
        power = self.options.get("power", power)
        if power:
            return row["p"] > 0 and (power < 0 or row["y"] > 0 or (row["y"] == 0 and power < 2))
        if "sd" in self.options:
            return row[self.options["sd"]] > 0
        if "part" in self.options:
            return row["lo"] <= row["hi"]
        return self.name not in ("msle", "rmsle") or min(row["y"], row["p"]) > -1

    def expected(self, frame, weights=None):
        """Return the value by the exact formula: None if undefined, NaN outside the domain."""
        counted = [
            row
            for row in frame.iter_rows(named=True)
            if all(row[column] is not None for column in self.columns)
            and (weights is None or row[weights])
        ]
        if not counted:
            return None
        if not all(map(self.in_domain, counted)):
            return math.nan

        def exact(value):
            if isinstance(value, dict):
                return {level: exact(column) for level, column in value.items()}
            if value in (*COLUMNS, "w"):
                return [Fraction(float(row[value])) for row in counted]
            return value

        w = exact("w") if weights else [Fraction(1)] * len(counted)
        p = exact("p") if "p" in self.columns else None
        if self.name == "crps":
            p = list(zip(*map(exact, SAMPLES), strict=True))
        options = {key: exact(value) for key, value in self.options.items()}
        try:
            return float(getattr(reference, self.name)(exact("y"), p, w, **options))
        except ZeroDivisionError:
            return None


ORDER_STATISTICS = {
    "median_ae",
    "median_ape",
    "error_quantile",
    "spearman",
    "gini",
    "d2_pinball",
    "d2_absolute_error",
}
PLAIN = """mae mse rmse median_ae max_error bias huber log_cosh msle rmsle mape median_ape smape
    wape relative_bias nrmse r2 explained_variance d2_absolute_error pearson spearman concordance
    kge gini poisson_deviance gamma_deviance"""
VARIANTS = [
    *map(Variant, PLAIN.split()),
    Variant("huber", {"delta": 2.5}),
    Variant("within", {"tolerance": 2.0}),
    Variant("within", {"tolerance": 0.25, "relative": True}),
    Variant("mape", {"zeros": "drop"}),
    Variant("nrmse", {"normalize": "range"}),
    Variant("nrmse", {"normalize": "std"}),
    Variant("adjusted_r2", {"n_features": 2}),
    *(Variant("tweedie_deviance", {"power": power}) for power in (-1.5, 0, 1.3, 1.7, 3)),
    *(Variant("d2_tweedie", {"power": power}) for power in (-1, 0, 1, 1.5, 2, 3)),
    Variant("d2_pinball", {"quantile": 0.75}),
    Variant("mase", {"scale": "scale"}),
    Variant("rmsse", {"scale": "scale"}),
    Variant("skill", {"baseline": "base"}),
    Variant("skill", {"baseline": "base", "metric": "median_ae"}),
    Variant("pinball", {"quantile": 0.9}),
    Variant("pinball", {"quantile": "q"}),
    Variant("coverage", {"lower": "lo", "upper": "hi"}),
    Variant("interval_score", {"lower": "lo", "upper": "hi", "level": 0.8}),
    Variant("weighted_interval_score", {"quantiles": {0.25: "lo", 0.5: "p", 0.75: "hi"}}),
    *(
        Variant(
            "weighted_interval_score",
            {"quantiles": {0.25: "lo", 0.5: "p", 0.75: "hi"}, "part": part},
        )
        for part in ("overprediction", "underprediction", "dispersion")
    ),
    Variant("interval_width", {"lower": "lo", "upper": "hi"}),
    Variant("error_quantile", {"quantile": 0.75}),
    Variant("pinball", {"quantile": 0.9, "scale": "scale"}),
    Variant("interval_score", {"lower": "lo", "upper": "hi", "level": 0.8, "scale": "scale"}),
    Variant("log_score_normal", {"sd": "scale"}),
    *([] if POLARS_1 else [Variant("crps_normal", {"sd": "scale"})]),
]
# CRPS takes a list of samples in each row, so the tables test it separately from `VARIANTS`.
FORMULAS = [*VARIANTS, Variant("crps"), Variant("crps", {"fair": True})]
MERGING = [variant for variant in VARIANTS if variant.merges]


def slow_beyond_one_of_each_kind(variants):
    """Parametrize a costly test by `variants`, and mark it slow for all but a few typical ones."""
    typical = {"mae", "rmse", "rmsle", "r2", "median_ae", "mase", "coverage"}
    cases = [
        pytest.param(variant, marks=() if variant.name in typical else pytest.mark.slow)
        for variant in variants
    ]
    return pytest.mark.parametrize("variant", cases, ids=str)


every_metric = pytest.mark.parametrize("variant", VARIANTS, ids=str)
every_formula = pytest.mark.parametrize("variant", FORMULAS, ids=str)
all_formulas_in_batches = pytest.mark.parametrize("variants", [FORMULAS[i::4] for i in range(4)])
every_merging_metric = pytest.mark.parametrize("variant", MERGING, ids=str)
# Drawing a frame costs more than scoring it, so in property tests several metrics share one.
all_metrics_in_batches = pytest.mark.parametrize("variants", [VARIANTS[i::4] for i in range(4)])
weighted_or_not = pytest.mark.parametrize("weights", [None, "w"])
both_engines = pytest.mark.parametrize("engine", ENGINES)

INTEGER_TYPES = [pl.Int8, pl.Int16, pl.Int32, pl.Int64, pl.Int128]
INTEGER_TYPES += [pl.UInt8, pl.UInt16, pl.UInt32, pl.UInt64]


@st.composite
def frames(draw, max_rows=12):
    """Draw small chunked frames of many types, with ties, zeros, nulls, groups and weights.

    Values lie on a binary grid, so that a tie or a zero mean is one in Float64 too.
    """
    n = draw(st.integers(0, max_rows))
    dtype = draw(
        st.just(pl.Float64) | st.sampled_from([*INTEGER_TYPES, pl.Float32, pl.Decimal(20, 4)])
    )
    lowest = draw(st.sampled_from([1, 1, 0, -100]))
    lowest = max(lowest, 0) if dtype.is_unsigned_integer() else lowest
    unit = 2.0 ** draw(st.sampled_from([0, 0, -3, -30, 40])) if dtype.is_float() else 1
    has_nulls = draw(st.booleans())

    def column(values):
        values = st.one_of(*[values] * 5, st.none()) if has_nulls else values
        return draw(st.lists(values, min_size=n, max_size=n))

    steps = st.integers(lowest, 120) | st.integers(max(lowest, -2), 3)
    frame = pl.DataFrame(
        {
            **{name: column(steps) for name in ("y", "p", "base", "lo")},
            "width": column(st.integers(0, 7)),
            "scale": column(st.sampled_from([0.5, 1.0, 2.0, 3.0, 7.0, 11.0, 0.0])),
            "q": column(st.sampled_from([0.0, 0.1, 0.5, 0.9, 1.0])),
            "w": column(st.sampled_from([1.0, 2.0, 3.0, 0.25, 40.0, 0.0])),
        }
    ).cast(pl.Float64)
    frame = frame.with_columns(
        hi=pl.col("lo") + pl.col("width"), g=pl.Series(column(st.integers(0, 2)), dtype=pl.Int8)
    ).with_columns((pl.col("y", "p", "base", "lo", "hi") * unit).cast(dtype))
    cut = draw(st.integers(0, n))
    return pl.concat([frame[:cut], frame[cut:]], rechunk=False)


def sample(n=60, seed=0):
    """Return seeded, positive data with every column that some metric reads."""
    rng = np.random.default_rng(seed)
    y = rng.gamma(4, 3, n) + 0.5
    p = y * rng.lognormal(0, 0.25, n)
    return pl.DataFrame(
        {
            "y": y,
            "p": p,
            "base": y * rng.lognormal(0, 0.5, n),
            "lo": p - 3,
            "hi": p + 3,
            "scale": rng.uniform(1, 2, n),
            "q": rng.uniform(0, 1, n),
            "w": rng.uniform(0.5, 3, n),
            "g": rng.integers(0, 3, n),
            "h": rng.choice(["a", "b"], n),
            "t": np.arange(n),
        }
    )


@st.composite
def ordinary_frames(draw, min_rows, max_rows):
    """Draw positive data without gaps, with the columns of `sample`.

    The rows are drawn one by one, so a failure shrinks to few rows with simple values.
    """
    ratios = st.integers(-8, 16).map(lambda sixteenths: 1 + sixteenths / 16)
    row = st.fixed_dictionaries(
        {
            "y": st.integers(2, 160).map(lambda quarters: quarters / 4),
            "p": ratios,
            "base": ratios,
            "scale": st.sampled_from([1.0, 1.3, 2.0]),
            "q": st.sampled_from([0.5, 0.1, 0.9]),
            "w": st.sampled_from([1.0, 0.5, 1.7, 3.0]),
            "g": st.integers(0, 2),
            "h": st.sampled_from("ab"),
        }
    )
    # Left to itself, Hypothesis keeps lists close to their least size.
    least = draw(st.integers(min_rows, max_rows))
    rows = draw(st.lists(row, min_size=least, max_size=max_rows))
    frame = pl.DataFrame(rows).with_columns(pl.col("p", "base") * pl.col("y"))
    note(f"rows: {frame.to_dict(as_series=False)}")
    return frame.with_columns(lo=pl.col("p") - 3, hi=pl.col("p") + 3, t=pl.int_range(pl.len()))


def same(actual, expected, rel=1e-11, floor=0.0):
    """Return whether two results agree, null and NaN included. `floor` is absolute."""
    if actual is None or expected is None:
        return actual is expected
    return actual == pytest.approx(expected, rel=rel, abs=floor, nan_ok=True)


def assert_tables_match(actual, expected, rel=1e-9):
    """Assert that two tables are equal, with `rel` as relative and absolute tolerance."""
    assert_frame_equal(actual, expected, rel_tol=rel, abs_tol=rel)


def assert_tables_and_reasons_match(actual, expected, rel):
    """Assert that two tables match, but let a decimal in a reason differ by one in its last digit.

    A value such as 2.109375 rounds either way, depending on the order of a sum.
    """
    decimal = r"\d+\.\d+"
    reason = pl.col("^reason$")
    words = reason.str.replace_all(decimal, "#")
    assert_tables_match(actual.with_columns(words), expected.with_columns(words), rel)
    printed = (
        re.findall(decimal, str(table.select(reason).rows())) for table in (actual, expected)
    )
    for a, b in zip(*(map(Decimal, numbers) for numbers in printed), strict=True):
        last_place = min(a.as_tuple().exponent, b.as_tuple().exponent)
        assert abs(a - b) <= Decimal(10) ** last_place


def assert_failed_rules(check, expected):
    """Assert that exactly the `expected` rules fail, each with the given words in its reason.

    A rule on all rows goes by its name, such as "data". One in a segment is followed by the
    segment's keys, as in "baseline in 3". An empty `expected` asserts that the check passes.
    """
    columns = check.table.columns
    keys = [name for name in columns[: columns.index("level")] if name != "model"]
    failures = []
    for row in check.table.filter(status="fail").iter_rows(named=True):
        segment = ", ".join(str(row[key]) for key in keys if row[key] is not None)
        failures.append((f"{row['rule']} in {segment}" if segment else row["rule"], row["reason"]))
    assert sorted(rule for rule, _ in failures) == sorted(expected), str(check)
    for rule, reason in failures:
        assert expected[rule] in reason, f"{rule}: {expected[rule]!r} is not in {reason!r}"
    assert check.passed == (not expected)


ALERT_WORDS = {
    "too high": "too high since",
    "too low": "too low since",
    "too good": "the error is far too low",
    "missing": "a prediction or another input is missing",
    "bad values": "NaN, infinite or outside the metric's domain",
    "no score": "has no value",
    "no rows": "it has had no rows for",
    "stopped": "it has stopped making predictions",
}


def alert_causes(table, **labels):
    """Return the keys of `ALERT_WORDS` that a monitor's alerts give as reasons, as a set."""
    reasons = " ".join(table.filter(status="alert", **labels)["reason"])
    return {cause for cause, words in ALERT_WORDS.items() if words in reasons}


def agrees(variant, frame, actual, expected, rel=1e-11):
    """Return whether two values of a metric agree up to rounding.

    R² and a bias are differences, so their tolerance follows the size of the terms subtracted.
    """
    row = CATALOG[variant.name]
    floor = rel if row["better"] == "higher" or variant.name == "relative_bias" else 0.0
    if variant.name == "log_score_normal":
        floor = rel
    if variant.name in ("bias", "crps"):
        misses = pl.max_horizontal(rm.absolute_error("y", variant.columns[1:]).max())
        floor = rel * (frame.select(misses).item() or 0)
    return same(actual, expected, rel, floor)


CATALOG = {row["name"]: row for row in rm.catalog().iter_rows(named=True)}


def _public_functions():
    """Yield each public function, class and method with its name, such as "Summary.merge"."""
    for name in sorted(set(rm.__all__) - {"Column"}):
        thing = getattr(rm, name)
        yield name, thing
        owner = type(rm.plot(pl.DataFrame())) if name == "plot" else thing
        for member, value in vars(owner).items() if inspect.isclass(owner) else ():
            if inspect.isfunction(value) and not member.startswith("_"):
                yield f"{name}.{member}", value


PUBLIC_FUNCTIONS = dict(_public_functions())


def published(*parts):
    """Read a file of third-party data and results, or skip the test if there is none."""
    folder = os.environ.get("REGMETRICS_REFERENCE_DATA")
    if not folder:
        pytest.skip("REGMETRICS_REFERENCE_DATA is not set")
    path = Path(folder, *parts)
    return pl.read_csv(path) if path.suffix == ".csv" else pl.read_parquet(path)


def quietly(function, *args, **kwargs):
    """Call a function with the library's warnings silenced, and return its result."""
    with warnings.catch_warnings(action="ignore", category=rm.RegmetricsWarning):
        return function(*args, **kwargs)


def falls_back(query):
    """Return whether some step of a query leaves the streaming engine."""
    plan = query.show_graph(raw_output=True, engine="streaming", plan_stage="physical")
    return "in-memory-map" in plan


def houses():
    """Read the Ames house sales, with the predictions of several models."""
    return pl.read_csv(ROOT / "examples" / "ames.csv", try_parse_dates=True)


def trials(count, rows, seed=0, clusters=None):
    """Return `count` independent samples of `rows` rows each, numbered by `trial`.

    The errors of `p` and `rival` are standard normal. A cluster shares half of their variance.
    """
    rng = np.random.default_rng(seed)
    n = count * rows
    cluster = np.arange(n) // (rows // (clusters or rows))
    y = rng.normal(0, 2, n)
    p, rival = (y + (rng.normal(size=n)[cluster] + rng.normal(size=n)) / 2**0.5 for _ in range(2))
    columns = {"y": y, "p": p, "rival": rival, "cluster": cluster, "w": rng.uniform(0.2, 3, n)}
    return pl.DataFrame({"trial": np.arange(n) // rows, **columns})


HOLES = pl.DataFrame(
    {
        "g": ["b", "a", None, "a", "b", "a"],
        "y": [1, 2, 3, 4, None, 6],
        "new": [2, 2, 5, 4, 1, 9],
        "old": [3, None, 3, 0, 1, None],
        "w": [1, 1, 1, None, 1, 0],
    }
)
