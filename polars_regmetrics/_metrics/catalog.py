"""The table of built-in metrics."""

import polars as pl

from .._core.metric import BUILT_IN, resolve
from . import agreement, deviance, distributions, fit, forecast, quantiles, relative, size

_FAMILIES = (size, relative, fit, agreement, deviance, forecast, quantiles, distributions)


def catalog() -> pl.DataFrame:
    """Return a table of the built-in metrics and their properties.

    Returns
    -------
    A row for each metric.

    - `name`, `family`: the metric's name, and the group that it belongs to.
    - `better`: which values are better: "lower", "higher", "zero" (nearer to 0) or "neither".
    - `lowest`, `highest`: the range of its values.
    - `domain`: the inputs for which it is defined.
    - `merges`: whether it can be computed on parts of the data and then combined. Such a metric can
      be streamed, and works in summaries, `rolling` and `monitor`.
    - `description`: its definition in one line.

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
