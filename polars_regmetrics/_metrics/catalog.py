"""The table of built-in metrics."""

import inspect

import polars as pl

from .._core.metric import Metric
from . import agreement, deviance, fit, forecast, quantiles, relative, size

FAMILIES = {
    str(module.__doc__): [
        value
        for value in vars(module).values()
        if isinstance(value, Metric) and value.__module__ == module.__name__
    ]
    for module in (size, relative, fit, agreement, deviance, forecast, quantiles)
}


def catalog() -> pl.DataFrame:
    """A row for each built-in metric, with its traits.

    `better` is "lower", "higher", "zero" or "neither". `lowest` and `highest` bound its values.
    A metric that `merges` streams, and works in summaries and in `rolling`.

    Examples
    --------
    >>> rm.catalog().filter(~pl.col("merges"))["name"].to_list()
    ['median_ae', 'median_ape', 'd2_pinball', 'd2_absolute_error', 'spearman', 'gini']
    """
    return pl.DataFrame(
        {
            "name": metric._name,
            "family": family,
            "better": metric._traits.better,
            "lowest": metric._traits.range[0],
            "highest": metric._traits.range[1],
            "domain": metric._traits.domain,
            "merges": _merges(metric),
            "description": str(inspect.getdoc(metric)).splitlines()[0],
        }
        for family, metrics in FAMILIES.items()
        for metric in metrics
    )


def _merges(metric: Metric[...]) -> bool:
    """Trace the formula, with stand-ins for the arguments that have no default."""
    stand_ins = {"quantiles": {0.5: "median"}, "power": 1, "n_features": 1}
    parameters = metric._parameters.parameters.values()
    required = {p.name: stand_ins.get(p.name, 0.5) for p in parameters if p.default is p.empty}
    return metric._given(**required)._blank_state().merges
