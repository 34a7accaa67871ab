"""Reading a report, for its tests."""

import html
import re


def said(report, kind, flagged=None):
    rows = report.findings.filter(kind=kind)
    return " ".join((rows if flagged is None else rows.filter(flagged=flagged))["text"])


def page_of(report):
    return html.unescape(re.search('srcdoc="(.*)"', report._repr_html_(), re.DOTALL)[1])
