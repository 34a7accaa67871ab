"""Write reference.md from the metrics' own docstrings and traits."""

import inspect
from pathlib import Path

import polars_regmetrics as rm

PAGE = Path(__file__).with_name("reference.md")
OPENING = """# Metric reference

<!-- Written by make_reference.py. -->

Each metric is `rm.NAME(actual, ...)` and `actual.reg.NAME(...)`, takes `weights=`, and follows the
[rules for expressions](expressions.md). In formulas `y` is the actual and `p` the prediction;
means, variances and medians are weighted. A metric that *merges* streams, and works in summaries
and windows. `rm.catalog()` gives these facts as a frame.
"""
BETTER = {"zero": "nearer to 0 is better", "neither": "neither direction is better"}


def entry(name):
    function = getattr(rm, name)
    parameters = inspect.signature(function).parameters.values()
    plain = [p.replace(annotation=p.empty) for p in parameters if p.name != "weights"]
    text = inspect.getdoc(function).split("\n\nExamples")[0]
    return f"\n**`{name}{inspect.Signature(plain)}`**\\\n{' '.join(text.split())}"


def page():
    parts = [OPENING]
    for (family,), metrics in rm.catalog().group_by("family", maintain_order=True):
        parts.append(f"\n## {family}\n")
        for row in metrics.iter_rows(named=True):
            facts = [
                f"From {row['lowest']:g} to {row['highest']:g}".replace("inf", "∞"),
                BETTER.get(row["better"], f"{row['better']} is better"),
                "merges" if row["merges"] else "does not merge",
            ]
            domain = "" if row["domain"].startswith("any") else f" Domain: {row['domain']}."
            parts.append(f"{entry(row['name'])}\\\n*{'; '.join(facts)}.{domain}*\n")
    parts.append("\n## Row errors and scales\n\nThese take no weights.\n")
    others = "error absolute_error squared_error percentage_error log_error naive_scale"
    return "".join([*parts, *(f"{entry(name)}\n" for name in others.split())])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
