"""Chooses and orders the findings at the top of the page."""

from collections.abc import Sequence

from .page import Finding, Section

_MAX_TOPICS = 6
_TITLE = "What could not be judged"


def front_page(sections: Sequence[Section]) -> tuple[list[Finding], list[Section]]:
    """Return the findings for the top, and the sections with a last one on what was not judged.

    The first finding stays first. Then come any other decisions, the problems (those of the data
    first), one finding for all that could not be judged, and the rest.
    """
    headline, *findings = (finding for section in sections for finding in section.findings)
    unjudged = [finding for finding in findings if finding.unjudged]
    if len(unjudged) > 1:
        findings = [finding for finding in findings if not finding.unjudged] + [_as_one(unjudged)]
        explanation = "The data cannot settle these points. That does not mean that they are fine."
        details = Section(_TITLE, [], explanation, points=[finding.text for finding in unjudged])
        sections = [*sections, details]
    findings.sort(
        key=lambda f: (
            f.kind != "release" or bool(f.unjudged),
            not (f.flagged and f.kind == "data"),
            not f.flagged,
            not f.unjudged,
        )
    )
    return [headline, *findings], [*sections]


def _as_one(unjudged: Sequence[Finding]) -> Finding:
    topics = list(dict.fromkeys(finding.unjudged for finding in unjudged))
    if len(topics) > _MAX_TOPICS:
        topics[_MAX_TOPICS - 1 :] = [f"{len(topics) - _MAX_TOPICS + 1:,} more points"]
    listed = "; ".join(topics)
    kinds = {finding.kind for finding in unjudged}
    text = f"Some things could not be judged: {listed}. The last section says why."
    return Finding(kinds.pop() if len(kinds) == 1 else "data", text, unjudged=listed)
