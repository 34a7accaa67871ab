"""What a summary is a summary of, as plain data that can be compared and stored."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from .._core.definition import Definition
from .._core.inputs import Column, as_list, is_number
from .._core.metric import STORABLE, Metric, resolve
from .._engine.request import Request
from .._engine.score import ACTUAL
from .expression_records import as_text, compare_descriptions, expression_record


def describe(
    request: Request, models: Sequence[str], arguments: Mapping[str, Column]
) -> dict[str, Any]:
    """`arguments` are those of `summarize` that name columns."""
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
    """The metrics of a description. Those that are not built in must be among `own`."""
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
    """The numbers and expressions in an argument, which its columns' names do not show."""
    return [
        _as_json_value(item)
        for item in as_list(value)
        if is_number(item) or (isinstance(item, pl.Expr) and not item.meta.is_column_selection())
    ]


def describe_metric(metric: Definition) -> dict[str, Any]:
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
    """A formula's partial results on fixed rows of many sizes, which an edit is likely to move."""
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
