"""The table of built-in metrics."""

import polars as pl

from .._core.metric import BUILT_IN, resolve
from . import agreement, deviance, distributions, fit, forecast, quantiles, relative, size

_FAMILIES = (size, relative, fit, agreement, deviance, forecast, quantiles, distributions)


def catalog() -> pl.DataFrame:
    """A row for each built-in metric, with its traits.

    `better` is "lower", "higher", "zero" or "neither". `lowest` and `highest` bound its values.
    A metric that `merges` streams, and works in summaries and in `rolling`.

    Examples
    --------
    >>> rm.catalog().filter(better="zero")["name"].to_list()
    ['bias', 'relative_bias']
    """
    return pl.DataFrame(
        {
            "name": metric.name,
            "family": metric.family,
            "better": metric.direction.value,
            "lowest": metric.range[0],
            "highest": metric.range[1],
            "domain": metric.domain,
            "merges": metric.merges,
            "description": (metric.formula.__doc__ or "").partition("\n")[0],
        }
        for family in _FAMILIES
        for metric in map(resolve, BUILT_IN)
        if metric.family == family.FAMILY
    )
