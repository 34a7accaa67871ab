"""The libraries that load on first use, so that importing this package costs next to nothing.

Import them from here: `from .._core.lazy import np, special`. Touching one of their attributes
loads them, so do that only inside a function. A test checks that importing loads none of them.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any


class _LazyModule:
    """A proxy for a module, which imports the module when one of its attributes is read."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        # Tools such as doctest probe every global for special names, which must load nothing.
        if attribute.startswith("_"):
            raise AttributeError(attribute)
        return getattr(import_module(self._name), attribute)


if TYPE_CHECKING:
    import altair as alt
    import cloudpickle
    import distributed
    import fsspec
    import fsspec.implementations.local as fsspec_local
    import jinja2
    import numpy as np
    import sklearn.metrics as sklearn_metrics
    import tqdm
    import vl_convert
    from numpy.typing import NDArray
    from scipy import optimize, special, stats

    Array = NDArray[Any]
    Chart = alt.LayerChart
else:
    alt = _LazyModule("altair")
    cloudpickle = _LazyModule("cloudpickle")
    distributed = _LazyModule("distributed")
    fsspec = _LazyModule("fsspec")
    fsspec_local = _LazyModule("fsspec.implementations.local")
    jinja2 = _LazyModule("jinja2")
    np = _LazyModule("numpy")
    optimize = _LazyModule("scipy.optimize")
    sklearn_metrics = _LazyModule("sklearn.metrics")
    special = _LazyModule("scipy.special")
    stats = _LazyModule("scipy.stats")
    tqdm = _LazyModule("tqdm")
    vl_convert = _LazyModule("vl_convert")

    Array = Chart = Any  # for annotations

__all__ = [
    "Array",
    "Chart",
    "alt",
    "cloudpickle",
    "distributed",
    "fsspec",
    "fsspec_local",
    "jinja2",
    "np",
    "optimize",
    "sklearn_metrics",
    "special",
    "stats",
    "tqdm",
    "vl_convert",
]
