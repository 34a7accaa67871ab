"""Write the files that are made from the docstrings: two pages of the manual, and the type stub.

Type checkers and editors cannot see the arguments of a decorated formula, so the stub spells
them out. A test fails when one of these files is stale.
"""

import ast
import inspect
import re
import textwrap
from pathlib import Path

import polars as pl

import polars_regmetrics as rm

ROOT = Path(__file__).parent.parent
PACKAGE = ROOT / "polars_regmetrics"
NOTICE = "Written by tools/generate.py."
METRICS_OPENING = f"""# Metric reference

<!-- {NOTICE} -->

Each metric is `rm.NAME(actual, ...)` and `actual.reg.NAME(...)`, takes `weights=`, and follows the
[rules for expressions](expressions.md). In formulas `y` is the actual and `p` the prediction;
means, variances and medians are weighted. A metric that *merges* is computed in one streaming pass,
and works in summaries and windows. `rm.catalog()` gives these facts as a frame.
"""
API_OPENING = f"""# API reference

<!-- {NOTICE} -->

Everything public but the [metrics](reference.md). A function whose first argument is a frame is
also a method of `frame.reg`. `rm.Column` is the type of an argument that may be a column name, a
number or an expression, and `rm.__version__` is the version.
"""
API = {
    "Tables": "evaluate long audit rolling catalog",
    "Comparing models": "compare rank diebold_mariano",
    "Scales and row errors": "scales naive_scale pit error absolute_error squared_error "
    "percentage_error log_error",
    "Diagnosis": (
        "compare_segments bands worst_segments segment_filter calibration coverage_by_level lift "
        "decompose concentration worst_rows"
    ),
    "Charts and the report": "report Report plot",
    "Production": "check Check CheckFailed monitor incidents explain_change summarize "
    "summarize_files read_summary Summary",
    "Metrics as objects": "Metric loss metric Rows RegmetricsWarning",
}
BETTER = {"zero": "nearer to 0 is better", "neither": "neither direction is better"}


def numpydoc_to_markdown(docstring, skipped=()):
    """Return a numpydoc docstring as Markdown, without the parameters named in `skipped`."""
    text, *sections = re.split(r"\n\n(\w+)\n-{3,}\n", docstring)
    for heading, body in zip(sections[::2], sections[1::2], strict=True):
        if heading == "Parameters":
            parameters = re.findall(r"^(\S.*)\n((?: .*\n?)+)", body, re.MULTILINE)
            items = [
                f"- `{name}`: {' '.join(words.split())}"
                for name, words in parameters
                if name not in skipped
            ]
            if items:
                text += "\n\n" + "\n".join(items)
        elif heading == "Examples":
            words, prompt, code = body.partition(">>>")
            text += f"\n\n{words}```pycon\n{prompt}{code}\n\n```"
        else:
            text += f"\n\n**{heading}:** {body}"
    return text


def signature_block(name, function):
    """Return a Markdown code block of a function's signature, without annotations or `self`."""
    parameters = inspect.signature(function).parameters.values()
    plain = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
    text = textwrap.fill(name + str(inspect.Signature(plain)), 76, subsequent_indent="    ")
    return f"```python\n{text}\n```"


def metrics_page():
    """Return the text of docs/reference.md, which documents every metric by family."""
    parts = [METRICS_OPENING]
    for (family,), metrics in rm.catalog().group_by("family", maintain_order=True):
        parts.append(f"## {family}\n")
        for row in metrics.iter_rows(named=True):
            name = row["name"]
            metric = getattr(rm, row["name"])
            facts = [
                f"From {row['lowest']:g} to {row['highest']:g}".replace("inf", "∞"),
                BETTER.get(row["better"], f"{row['better']} is better"),
                "merges" if row["merges"] else "does not merge",
            ]
            domain = "" if row["domain"].startswith("any") else f" Domain: {row['domain']}."
            text = numpydoc_to_markdown(metric.__doc__, skipped=("actual", "predicted", "weights"))
            signature = signature_block(name, metric)
            parts.append(
                f"### `{name}`\n\n{signature}\n\n*{'; '.join(facts)}.{domain}*\n\n{text}\n"
            )
    return "\n".join(parts)


def api_entries(name, public_object, level="###"):
    """Yield a Markdown section for a public function or class, then one for each public member."""
    signature = (
        f"{signature_block(name, public_object)}\n\n" if inspect.isfunction(public_object) else ""
    )
    yield f"{level} `{name}`\n\n{signature}{numpydoc_to_markdown(inspect.getdoc(public_object))}\n"
    owner = type(rm.plot(pl.DataFrame())) if public_object is rm.plot else public_object
    if inspect.isclass(owner):
        for member, value in vars(owner).items():
            if not member.startswith("_"):
                yield from api_entries(f"{name}.{member}", value, "####")


def api_page():
    """Return the text of docs/api.md, which documents every public name that is not a metric."""
    parts = [API_OPENING]
    for heading, names in API.items():
        parts += [
            f"## {heading}\n",
            *(entry for name in names.split() for entry in api_entries(name, getattr(rm, name))),
        ]
    return "\n".join(parts)


def metric_stub(name):
    """Return the stub's text for one metric: a class with its typed signatures, and an instance."""
    metric = getattr(rm, name)
    (formula,) = ast.parse(inspect.getsource(metric.__wrapped__)).body
    positional = formula.args.args[1:]
    declared = formula.args
    keywords = [
        (ast.unparse(argument), "" if default is None else f" = {ast.unparse(default)}")
        for argument, default in zip(declared.kwonlyargs, declared.kw_defaults, strict=True)
    ]
    arguments = [
        *map(ast.unparse, positional),
        "*",
        "weights: Column | None = None",
        *map("".join, keywords),
    ]
    settable = [ast.unparse(a) for a in positional[1:] if a.arg not in ("predicted", "samples")]
    options = [f"{option} = ..." for option in (*settable, *(keyword for keyword, _ in keywords))]
    docstring = f'"""{metric.__doc__}\n"""'
    return f"""
class _{name}(Metric[...]):
{textwrap.indent(docstring, "    ")}
    def __call__(self, {", ".join(arguments)}) -> pl.Expr:
{textwrap.indent(docstring, "        ")}
    def with_options({", ".join(["self", *(["*", *options] if options else [])])}) -> Metric[...]:
        \"\"\"Return this metric with these options set, to pass in `metrics=`.\"\"\"

{name}: _{name}
"""


def stub():
    """Return the text of `__init__.pyi`: the public imports, and a typed class for each metric."""
    metrics = rm.catalog()["name"].to_list()
    imports = [
        f"from .{node.module} import {alias.name} as {alias.name}\n"
        for node in ast.parse((PACKAGE / "__init__.py").read_text(encoding="utf-8")).body
        if isinstance(node, ast.ImportFrom) and node.module
        for alias in node.names
        if alias.name not in metrics
    ]
    opening = f"""# {NOTICE}
# mypy: disable-error-code="override"
# pyright: reportIncompatibleMethodOverride=false
from collections.abc import Mapping
from typing import Any, Literal

import polars as pl

"""
    return "".join([opening, *imports, "\n__version__: str\n", *map(metric_stub, metrics)])


FILES = {
    ROOT / "docs" / "reference.md": metrics_page,
    ROOT / "docs" / "api.md": api_page,
    PACKAGE / "__init__.pyi": stub,
}

if __name__ == "__main__":
    for path, render in FILES.items():
        path.write_text(render(), encoding="utf-8")
