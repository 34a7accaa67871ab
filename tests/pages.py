"""Helpers that read the findings and the page of a report."""

import html
import re


def findings_text(report, kind, flagged=None):
    """Return the text of a report's findings of one kind, optionally filtered by `flagged`.

    That takes in the details of what could not be judged, which are further down the page.
    """
    findings = (finding for section in report._sections for finding in section.findings)
    return " ".join(f.text for f in findings if f.kind == kind and flagged in (None, f.flagged))


def page_of(report):
    """Return the HTML page that a report shows in a notebook."""
    return html.unescape(re.search('srcdoc="(.*)"', report._repr_html_(), re.DOTALL)[1])
