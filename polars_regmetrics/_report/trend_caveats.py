"""What the monitor could not judge over time, and the all-clear for the rest."""

from collections.abc import Iterator

import polars as pl

from .._core.warning import count_noun
from .._gate.rule_rows import NOT_TESTED
from .._monitoring.reference_quality import HAS_UNSTABLE_REFERENCE, IS_THRESHOLD_TOO_WIDE
from .._monitoring.series import PERIOD, SERIES
from .._monitoring.statuses import OK
from .._plot.formatting import quote_names
from .._results.layout import LEVEL, MODEL
from .page import Finding, inconclusive_finding
from .study import Study
from .wording import describe_places, plain, time_labels

_IS_OVERALL = pl.col(LEVEL) == 0


def early_handover_findings(study: Study, statuses: pl.DataFrame) -> Iterator[Finding]:
    """Yield a finding if the latest version began in the reference, and so helped to set it."""
    if handover := study.service.handover:
        old, new = map(quote_names, handover)
        if study.service.stints[handover[1]].first_period < statuses[PERIOD].min():
            reason = f"{new} began within the periods that should show what is usual"
            yield inconclusive_finding("trend", f"whether {new} does worse than {old} did", reason)


def caveats_and_all_clear(
    statuses: pl.DataFrame, left_out: pl.DataFrame, has_doubts: bool, metric_name: str
) -> Iterator[Finding]:
    """Yield findings on what the monitor could not judge, after any all-clear.

    The all-clear needs no doubts, an overall period that passed, and a reliable overall reference.
    `statuses` holds the monitored periods, and `left_out` the reference's outliers.
    """
    labels = ["segment", LEVEL]
    unstable = pl.concat([left_out[labels], statuses.filter(HAS_UNSTABLE_REFERENCE)[labels]])
    too_wide = statuses.filter(IS_THRESHOLD_TOO_WIDE)[labels]
    is_never_tested = ((pl.col("status") == NOT_TESTED) & ~pl.col("is_excused")).all().over(SERIES)
    untested = statuses.filter(~_IS_OVERALL, is_never_tested)[labels]
    unreliable = pl.concat([unstable, too_wide])
    overall = statuses.filter(_IS_OVERALL).sort(PERIOD, MODEL)
    passed = overall.filter(status=OK)
    if passed.height and not has_doubts and 0 not in unreliable[LEVEL]:
        models = quote_names(*passed[MODEL].unique(maintain_order=True))
        periods = count_noun(passed[PERIOD].n_unique(), "later period")
        text = f"the {metric_name} of {models} was no worse than usual in the {periods} judged"
        opening = "On all rows together" if unreliable.height or untested.height else "Over time"
        yield Finding("trend", f"{opening}, {text}.")
    if unstable.height:
        outliers = time_labels(left_out.filter(_IS_OVERALL)[PERIOD].unique().sort())
        span = " to ".join(dict.fromkeys([*outliers.head(1), *outliers.tail(1)]))
        detail = f"On all rows, {count_noun(len(outliers), 'period')} had to be left out: {span}."
        yield inconclusive_finding(
            "trend",
            f"early changes {describe_places(unstable)}",
            "the periods that should show what is usual were not steady",
            detail if len(outliers) else "",
        )
    if (unjudged := overall.filter(status=NOT_TESTED)).height:
        topic = f"the period of {time_labels(unjudged[PERIOD])[-1]}"
        if (count := unjudged[PERIOD].n_unique()) > 1:
            topic += f" (one of {count:,} such)"
        reason = f"for {quote_names(unjudged[MODEL][-1])} {plain(unjudged['reason'][-1])}"
        yield inconclusive_finding("trend", topic, reason)
    reasons = {
        "there are too few rows or periods": untested,
        "the early periods vary so much that only a very large change would show": too_wide,
    }
    for reason, series in reasons.items():
        if series.height:
            yield inconclusive_finding("trend", f"changes {describe_places(series)}", reason)
