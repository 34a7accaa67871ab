"""The parameter descriptions that the docstrings of all built-in metrics share."""

import inspect

from .definition import Definition

_SHARED = {
    "actual": (
        "The outcome: a column name, a number or an expression. A list or a selector gives a\n"
        "    result for each of its columns. Rows with a null in any input are left out."
    ),
    "predicted": "The prediction, given in the same way.",
    "lower": "The interval's lower bound, given in the same way.",
    "upper": "Its upper bound.",
    "scale": (
        "A number or a column that each row's loss is divided by, from `scales` or\n"
        "    `naive_scale`. A scale of 0 in any row gives null."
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
