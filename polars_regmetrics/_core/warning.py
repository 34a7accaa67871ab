"""The package's warning class, and helpers that word and issue warnings."""

import inspect
import os
import warnings

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep


class RegmetricsWarning(RuntimeWarning):
    """The category of all warnings from this package.

    They report results that need attention: bad data, rows that were left out, or a test that could
    not be run.

    Examples
    --------
    To stop a pipeline at any of them:

    >>> import warnings
    >>> with warnings.catch_warnings(action="error", category=rm.RegmetricsWarning):
    ...     pl.DataFrame({"y": [1.0], "pred": [float("nan")]}).reg.evaluate("y", "pred")
    Traceback (most recent call last):
    polars_regmetrics._core.warning.RegmetricsWarning: mae, rmse, r2, bias came out NaN: ...
    """


def warn(message: str) -> None:
    """Issue a `RegmetricsWarning`, attributed to the nearest calling line outside this package."""
    level = 1
    frame = inspect.currentframe()
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        level += 1
        frame = frame.f_back
    warnings.warn(message, RegmetricsWarning, stacklevel=level)


def count_noun(count: int, noun: str) -> str:
    """Return a count with its noun in the right number, such as "1 row" or "1,200 rows"."""
    return f"{count:,} {noun}" + ("" if count == 1 else "s")
