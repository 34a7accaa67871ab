"""A request's scores by segment, and the spread of any formula of them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from .._engine import scan
from .._engine.confidence import Confidence
from .._engine.layout import MODEL
from .._engine.plan import ACTUAL, EVENTS, Score, events
from .._engine.request import Request
from .._engine.results import collect
from . import bootstrap, pulls
from .pulls import ID, Pull
from .slopes import floats, rests_on_extreme, sizes, slopes
from .spread import (
    EXTREME,
    FEW,
    NO_VALUE,
    UNSTABLE,
    Array,
    Spread,
    because,
    from_power_sums,
    symmetric,
)

# An interval, or a bootstrap, of fewer single rows than this does not hold its level.
MIN_ROWS = 10


class Estimates:
    """`table` has a row for each segment and model, in order, and so has every `Spread`.

    A quantity is an expression over the scores' names and their `loss` columns.
    """

    def __init__(self, request: Request, keys: Sequence[str], confidence: Confidence) -> None:
        self.request, self.keys, self.confidence = request, keys, confidence
        self.scores = {score.name: score for score in request.scores}
        plan, order = request.plan(sized=True), [*keys, MODEL]
        if ACTUAL in request.rows.collect_schema():
            plan = replace(
                plan, scores=[*plan.scores, events(request.weights, request.counts["n"])]
            )
        self.plan = plan
        self.partials = collect(scan.partials(request, keys, self.plan).sort(order))
        self.table = self.partials.with_columns(self.plan.expressions())
        if others := tuple(score for score in request.scores if not score.merges):
            exact = collect(scan.values(replace(request, scores=others), keys).sort(order))
            self.table = self.table.hstack(exact.select(score.name for score in others))
        # Tests borrow from the other segments of the same model.
        self.family: Array = self.table[MODEL].rank("dense").to_numpy().astype(int) - 1
        # The bounds of the bootstrap's percentiles, for quantities that were resampled.
        self.percentiles: dict[str, tuple[Array, Array]] = {}

    @property
    def draws_are_rows(self) -> bool:
        return not (self.request.carried.get("cluster") or self.request.carried.get("per"))

    def needing_rows(self, spread: Spread) -> Spread:
        """The spread for an interval or a bootstrap, which need more single rows than a test."""
        few = self.draws_are_rows & (spread.draws < MIN_ROWS)
        return replace(spread, reason=because(spread.reason, (few, FEW)))

    def loss_column(self, name: str) -> str | None:
        """The column of the mean loss that a score follows, if it follows one."""
        score = self.scores[name]
        follows = score.merges and score.metric.row_loss is not None
        return self.plan.states[name].loss if follows else None

    def loss(self, name: str) -> pl.Expr:
        return pl.when(pl.col(name).is_not_nan()).then(pl.col(str(self.loss_column(name))))

    def value(self, quantity: pl.Expr, partials: pl.DataFrame) -> Array:
        """A quantity of scores that merge, on these partial results."""
        read = [name for name in quantity.meta.root_names() if name in self.scores]
        scores = {name: self.plan.states[name].value for name in read}
        return floats(partials.with_columns(**scores).select(quantity).to_series())

    def spreads(
        self, quantities: Mapping[str, pl.Expr], *, for_tests: bool = True
    ) -> dict[str, Spread]:
        """From one more scan for all that merge, and the bootstrap for the others."""
        merging = {n: q for n, q in quantities.items() if all(s.merges for s in self._read(q))}
        found = dict(self._from_pulls(merging, for_tests))
        others = {name: quantity for name, quantity in quantities.items() if name not in merging}
        # Scores with different rows need different resamples.
        for batch in [others] if for_tests and others else [{n: q} for n, q in others.items()]:
            found |= self._from_resamples(batch, for_tests)
        found = {name: self.with_events(spread) for name, spread in found.items()}
        if for_tests:
            return {name: found[name].borrowing(self.family) for name in quantities}
        return found

    def pull(self, quantity: pl.Expr) -> tuple[Pull, Array, Array]:
        """A quantity's pull, in units of its size; that size; and where it rests on an extreme."""
        states = [self.plan.states[score.name] for score in self._read(quantity)]
        read = {
            *quantity.meta.root_names(),
            *(c for s in states for c in s.value.meta.root_names()),
        }
        moments = sorted({c for s in states for c in s.columns("mean", "covariance")} & read)
        extremes = sorted({c for s in states for c in s.columns("min", "max")})
        formula, size_of = partial(self.value, quantity), sizes(self.plan, self.partials, moments)
        along = slopes(formula, self.partials, size_of)
        with np.errstate(all="ignore"):
            size = sum((abs(along[c]) * size_of[c] for c in moments), np.zeros(self.table.height))
            scaled = {
                c: along[c] / np.where(size > 0, size, 1)
                for c in moments
                if np.nan_to_num(along[c]).any()
            }
        is_extreme = rests_on_extreme(formula, self.partials, extremes) | (not moments)
        return Pull(states[0].weight, scaled), size, is_extreme

    def draws(self, wanted: Mapping[str, Pull]) -> pl.LazyFrame:
        return pulls.draws(self.request, self.keys, self.plan, self.partials, wanted)

    def resampled(self, quantities: Mapping[str, pl.Expr]) -> Iterator[bootstrap.Resampled]:
        scores = {s.name: s for quantity in quantities.values() for s in self._read(quantity)}
        is_wanted = pl.any_horizontal(quantity.is_finite() for quantity in quantities.values())
        known = (
            self.table.with_row_index(ID)
            .filter(is_wanted)
            .select(ID, *self.request.groups(self.keys))
        )
        return bootstrap.resampled(
            self.request, known, [*scores.values()], quantities, self.confidence
        )

    def _read(self, quantity: pl.Expr) -> list[Score]:
        return [
            self.scores[name]
            for name in dict.fromkeys(quantity.meta.root_names())
            if name in self.scores
        ]

    def _from_pulls(
        self, quantities: Mapping[str, pl.Expr], for_tests: bool
    ) -> Iterator[tuple[str, Spread]]:
        found = {name: self.pull(quantity) for name, quantity in quantities.items()}
        wanted = {f":pull {name}": pull for name, (pull, _, _) in found.items()}
        if not wanted:
            return
        sums = pulls.power_sums(self.draws(wanted), wanted, self.request, self.partials, for_tests)
        for name, (pull, size, is_extreme) in found.items():
            draws, shares = (floats(sums[f"{pull.weight} {part}"]) for part in ("draws", "shares"))
            powers = [floats(sums[f":pull {name} {power}"]) for power in range(1, 5)]
            spread = from_power_sums(self._estimate(quantities[name]), powers, size, draws, shares)
            if for_tests:
                largest, low, high = (
                    floats(sums[f":pull {name} {p}"]) for p in ("largest", "low", "high")
                )
                with np.errstate(all="ignore"):
                    unanimous = (spread.estimate + size * low) * (spread.estimate + size * high) > 0
                    spread = replace(spread, largest=size * largest, unanimous=unanimous)
                if self.request.weights is not None:
                    even = [floats(sums[f":pull {name} even {power}"]) for power in range(1, 4)]
                    spread = spread.with_even_weights(even, size * np.fmax(abs(low), abs(high)))
            reason = np.where(is_extreme & np.isfinite(spread.estimate), EXTREME, spread.reason)
            yield name, replace(spread, reason=because(reason, (np.isnan(spread.error), NO_VALUE)))

    def _from_resamples(
        self, quantities: Mapping[str, pl.Expr], for_tests: bool
    ) -> dict[str, Spread]:
        draws, freedom = np.zeros((2, self.table.height))
        results = {name: np.full((3, self.table.height), np.nan) for name in quantities}
        for batch in self.resampled(quantities):
            draws[batch.ids], freedom[batch.ids] = batch.draws, batch.freedom
            for name, values in batch.values.items():
                bounds = bootstrap.percentiles(values, batch.freedom, self.confidence.tail)
                error = bootstrap.standard_error(values, batch.freedom)
                if for_tests:
                    estimate = self._estimate(quantities[name])[batch.ids]
                    error = np.maximum(error, bootstrap.error_with_ties(values, estimate))
                results[name][:, batch.ids] = error, *bounds
        spreads = {}
        for name, (error, lower, upper) in results.items():
            size = sum(
                abs(floats(self.table[score.name])) for score in self._read(quantities[name])
            )
            spread = symmetric(
                self._estimate(quantities[name]), error, np.asarray(size), draws, freedom
            )
            spread, few = self.needing_rows(spread), np.zeros(len(draws), dtype=bool)
            # No resample reaches past the sample, and a tail quantile often lies there.
            for level in (
                q
                for s in self._read(quantities[name])
                for q in [q.level for q in s.metric.state.quantiles]
            ):
                few |= (level != 0.5) & (
                    max(level, 1 - level) ** floats(self.table["n"]) > self.confidence.tail
                )
            spreads[name] = replace(
                spread, reason=because(spread.reason, (few, FEW), (np.isnan(error), UNSTABLE))
            )
            self.percentiles[name] = lower, upper
        return spreads

    def _estimate(self, quantity: pl.Expr) -> Array:
        return floats(self.table.select(quantity).to_series())

    def with_events(self, spread: Spread, repeats: int = 1) -> Spread:
        """Mark where actuals are mostly or all 0, in a spread with `repeats` of each row."""
        if EVENTS not in self.table.columns:
            return spread
        share = floats(self.table[EVENTS])
        others_have_some = np.bincount(self.family, share > 0)[self.family] > 0
        share, others_have_some = (np.repeat(a, repeats) for a in (share, others_have_some))
        # An actual of 0 throughout is also how ready-made errors are scored, but those vary.
        eventless = (share == 0) & (others_have_some | spread.is_flat)
        return replace(
            spread, eventless=eventless, sparse=eventless | ((share > 0) & (share < 0.5))
        )
