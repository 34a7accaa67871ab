"""The parameter descriptions that the docstrings of all built-in metrics share."""

import inspect

from .definition import Definition

_SHARED = {
    "actual": (
        "The observed values: a column name, a number or an expression. A list or a selector\n"
        "    gives a result for each of its columns. Rows with a null in any input are left out."
    ),
    "predicted": "The predictions: a column name, a number, an expression, a list or a selector.",
    "lower": "The interval's lower bound: a column name, number, expression, list or selector.",
    "upper": "The interval's upper bound: a column name, number, expression, list or selector.",
    "scale": (
        "A number or a column by which each row's loss is divided, usually from `scales` or\n"
        "    `naive_scale`. If the scale is 0 in any row, the result is null."
    ),
    "weights": "The weight of each row. Rows with a weight of 0 are left out.",
}
_PARAMETERS = "\n\nParameters\n----------"
_EXAMPLES = "\n\nExamples\n--------"


def full_docstring(metric: Definition) -> str:
    """Return the formula's docstring, with the shared entries added to its Parameters section."""
    text, heading, examples = (inspect.getdoc(metric.formula) or "").partition(_EXAMPLES)
    summary, _, specific_entries = text.partition(_PARAMETERS)
    names = [name for name in (*metric.signature.parameters, "weights") if name in _SHARED]
    entries = {name: f"\n{name}\n    {_SHARED[name]}" for name in names}
    last_entries = "".join(entries.pop(name, "") for name in ("scale", "weights"))
    parameters = "".join([*entries.values(), specific_entries, last_entries])
    return "".join([summary, _PARAMETERS, parameters, heading, examples])
