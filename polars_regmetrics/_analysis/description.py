"""What a summary is a summary of, as plain data that can be compared and stored."""

import json
from collections.abc import Mapping
from typing import Any

import polars as pl

from .._core.inputs import Column, is_number
from .._core.metric import BUILT_IN, Metric, resolve
from .job import Job, Metrics, listed


def describe(job: Job, arguments: Mapping[str, Column]) -> dict[str, Any]:
    layout = job.layout
    return {
        "keys": list(layout.key_names),
        "models": list(layout.models) if layout.names_models else None,
        "columns": {role: _columns(job, role, value) for role, value in arguments.items()},
        "metrics": {metric._name: _metric(metric) for metric in layout.metrics},
    }


def restore_metrics(stored: Mapping[str, Any], own: Metrics) -> tuple[Metric[...], ...]:
    """The metrics of a description. Those that are not built in must be among `own`."""
    given = {metric._name: metric for metric in map(resolve, listed(own))}
    if absent := [name for name in given if name not in stored]:
        raise ValueError(f"it holds {list(stored)}, and cannot give {absent} without the rows")
    metrics = []
    for name, about in stored.items():
        if "fingerprint" not in about:
            metrics.append(_built_in(about).alias(name)._on("actual", "predicted"))
            continue
        if name not in given:
            raise ValueError(f"it holds {name!r}, a metric of your own: pass that in `metrics=`")
        metrics.append(given[name]._on("actual", "predicted"))
        if (found := _metric(metrics[-1])) != about:
            raise ValueError(
                f"it was written with another formula or other options for {name!r}: "
                f"{about!r} against {found!r}"
            )
    return tuple(metrics)


def _columns(job: Job, role: str, value: Column) -> list[Any]:
    """The names that an argument came to, then any expressions that computed them."""
    computed = (
        item
        for item in listed(value)
        if is_number(item) or (isinstance(item, pl.Expr) and not item.meta.is_column_selection())
    )
    return [*(source.name for source in job.sources.get(role, [])), *map(_plain, computed)]


def _metric(metric: Metric[...]) -> dict[str, Any]:
    options = {k: _plain(v) for k, v in metric._arguments().items() if k not in metric._scored}
    about: dict[str, Any] = {"kind": metric._kind, "options": options}
    return about if metric._has_only_built_ins else about | {"fingerprint": _fingerprint(metric)}


def _plain(value: Any) -> Any:
    if isinstance(value, Metric):
        return _metric(value)
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, pl.Expr):
        return value.meta.output_name() if value.meta.is_column() else str(value)
    return float(value) if is_number(value) else json.loads(json.dumps(value, default=str))


def _built_in(about: Mapping[str, Any]) -> Metric[...]:
    if about["kind"] not in BUILT_IN:
        raise ValueError(f"it holds {about['kind']!r}, a newer metric: upgrade polars-regmetrics")
    options = dict(about["options"])
    if "metric" in options:
        options["metric"] = _built_in(options["metric"])
    if "quantiles" in options:
        options["quantiles"] = {float(k): column for k, column in options["quantiles"].items()}
    if "n_features" in options:
        options["n_features"] = int(options["n_features"])
    return BUILT_IN[about["kind"]].with_options(**options)


def _fingerprint(metric: Metric[...]) -> list[str]:
    """A formula's partial results on fixed rows of many sizes, which an edit is likely to move."""
    sizes = pl.DataFrame({":size": [-1.0, 0.01, 1.0, 1e2, 1e4, 1e6]})
    steps = pl.DataFrame({":step": range(1, 8)})
    probe = sizes.join(steps, how="cross").with_columns(
        (pl.col(":size") * (pl.col(":step").pow(i + 1) * 0.7183 % 3.1416)).alias(role)
        for i, role in enumerate(metric._inputs())
    )
    state = metric._blank_state()
    partials = probe.group_by(":size").agg(state.from_rows()).sort(":size")
    totals = partials.select(pl.sum_horizontal(pl.col(list(state.parts)).cast(pl.Float64)))
    return [f"{total:.6g}" for total in totals.to_series()]
