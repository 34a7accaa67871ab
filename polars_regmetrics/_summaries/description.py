"""A summary's description: its keys, models, columns and metrics, as data that fits in JSON."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from .._core.definition import Definition
from .._core.inputs import Column, as_list, is_number
from .._core.metric import STORABLE, Metric, resolve
from .._partials.score import ACTUAL
from .._requests.request import Request
from .expression_records import as_text, compare_descriptions, expression_record


def describe(
    request: Request, models: Sequence[str], arguments: Mapping[str, Column]
) -> dict[str, Any]:
    """Return a summary's description: a dict of its `keys`, `models`, `columns` and `metrics`.

    `arguments` are the column arguments of `summarize`, whose expressions and numbers are recorded
    beside the column names. `models` is None if results have no model column.
    """
    layout = request.layout
    names = {
        "actual": [request.sources[ACTUAL].name],
        "predicted": models,
        "weights": [request.sources[request.weights].name] if request.weights else [],
        "by": layout.key_names,
    }
    return {
        "keys": list(layout.key_names),
        "models": list(models) if layout.has_model_column else None,
        "columns": {
            role: [*names[role], *_describe_computed_inputs(arguments.get(role))] for role in names
        },
        "metrics": {score.name: describe_metric(score.metric) for score in request.scores},
    }


def restore_metrics(
    stored: Mapping[str, Any], custom_metrics: Sequence[Metric[...]]
) -> tuple[Metric[...], ...]:
    """Return the metrics that `stored` describes, in order and under their stored names.

    Built-in metrics are rebuilt. A custom one is taken from `custom_metrics`: raise ValueError if
    it is not there, or has another formula or other options.
    """
    custom_by_name = {metric.name: metric for metric in custom_metrics}
    metrics = []
    for name, description in stored.items():
        if "fingerprint" not in description:
            metrics.append(_restore_built_in(as_text(description)).alias(name))
            continue
        if name not in custom_by_name:
            raise ValueError(f"it holds {name!r}, a metric of your own: pass that in `metrics=`")
        metrics.append(custom_by_name[name])
        supplied = describe_metric(resolve(custom_by_name[name]))
        if not compare_descriptions(supplied, description):
            raise ValueError(
                f"it was written with another formula or other options for {name!r}: "
                f"{as_text(description)!r} against {as_text(supplied)!r}"
            )
    return tuple(metrics)


def _describe_computed_inputs(value: Column) -> list[Any]:
    """Return a JSON value for each number or computed expression in a column argument.

    Plain column names and selectors are skipped, since the description already lists the names.
    """
    return [
        _as_json_value(item)
        for item in as_list(value)
        if is_number(item) or (isinstance(item, pl.Expr) and not item.meta.is_column_selection())
    ]


def describe_metric(metric: Definition) -> dict[str, Any]:
    """Return a dict of a metric's `kind` and `options`, which can be stored as JSON.

    If any formula in the metric is the user's own, the dict also has a `fingerprint` of it.
    """
    # A built-in option that is None may be newer than a stored file, and changes nothing.
    options = {
        k: _as_json_value(v)
        for k, v in metric.arguments.items()
        if v is not None or not metric.family
    }
    if "predicted" in metric.options and len(metric.inputs) > 2 and not metric.family:
        options["predicted"] = _as_json_value(metric.options["predicted"])  # as format 1 has it
    description: dict[str, Any] = {"kind": metric.kind, "options": options}
    return description if metric.is_trusted else description | {"fingerprint": _fingerprint(metric)}


def _as_json_value(value: Any) -> Any:
    """Return an option's value in a form that JSON can store.

    A metric becomes its description, a plain column its name, another expression its record, and a
    number a float. Anything else that JSON cannot store becomes text.
    """
    if isinstance(value, Definition):
        return describe_metric(value)
    if isinstance(value, Mapping):
        return {str(key): _as_json_value(item) for key, item in value.items()}
    if isinstance(value, pl.Expr):
        return value.meta.output_name() if value.meta.is_column() else expression_record(value)
    if isinstance(value, list | tuple) and any(isinstance(item, pl.Expr) for item in value):
        return [
            expression_record(item) if isinstance(item, pl.Expr) else _as_json_value(item)
            for item in value
        ]
    return float(value) if is_number(value) else json.loads(json.dumps(value, default=str))


def _restore_built_in(description: Mapping[str, Any]) -> Metric[...]:
    """Return the built-in metric that a description names, with the stored options set.

    Raise ValueError if this version of the library does not have that metric.
    """
    if description["kind"] not in STORABLE:
        raise ValueError(
            f"it holds {description['kind']!r}, a newer metric: upgrade polars-regmetrics"
        )
    definition = resolve(STORABLE[description["kind"]])
    restorers = {name: rule.restore for name, rule in definition.rules.items() if rule.restore}
    restorers |= dict.fromkeys(definition.nested, _restore_built_in)
    options = {
        k: restorers[k](v) if k in restorers else v for k, v in description["options"].items()
    }
    return STORABLE[description["kind"]].with_options(**options)


def _fingerprint(metric: Definition) -> list[str]:
    """Return six numbers, as text, that are likely to change if a metric's formula is edited.

    Each is the sum of the metric's partial results on fixed test rows of one order of magnitude.
    """
    sizes = pl.DataFrame({":size": [-1.0, 0.01, 1.0, 1e2, 1e4, 1e6]})
    steps = pl.DataFrame({":step": range(1, 8)})
    probe = sizes.join(steps, how="cross").with_columns(
        (pl.col(":size") * (pl.col(":step").pow(i + 1) * 0.7183 % 3.1416)).alias(f":input {i}")
        for i in range(len(metric.bindings))
    )
    reductions = metric.state.reductions
    partials = probe.group_by(":size").agg(
        r.aggregate().alias(name) for name, r in reductions.items()
    )
    totals = partials.sort(":size").select(
        pl.sum_horizontal(pl.col(list(reductions)).cast(pl.Float64))
    )
    return [f"{total:.6g}" for total in totals.to_series()]
