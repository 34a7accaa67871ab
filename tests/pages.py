"""Helpers that read the findings and the page of a report."""

import html
import re


def findings_text(report, kind, flagged=None):
    """Return the text of a report's findings of one kind, optionally filtered by `flagged`."""
    rows = report.findings.filter(kind=kind)
    return " ".join((rows if flagged is None else rows.filter(flagged=flagged))["text"])


def page_of(report):
    """Return the HTML page that a report shows in a notebook."""
    return html.unescape(re.search('srcdoc="(.*)"', report._repr_html_(), re.DOTALL)[1])
