"""Record in `tests/data/` what this version promises, so that later versions are tested against it.

It writes the public signatures, and each summary of `tests/released.py` that has no file yet.
"""

import inspect
import sys
from collections.abc import Callable
from pathlib import Path

import polars_regmetrics as rm

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from released import DATA, STORED_DAILY
from support import PUBLIC_FUNCTIONS


def plain_signature(function: Callable) -> str:
    """Return a function's parameters and defaults as text, without `self` and annotations."""
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for name, parameter in inspect.signature(function).parameters.items()
        if name != "self"
    ]
    return str(inspect.Signature(parameters))


if __name__ == "__main__":
    lines = [
        f"{name}{plain_signature(function)}\n"
        for name, function in PUBLIC_FUNCTIONS.items()
        if not inspect.isclass(function)
    ]
    # Mode "x" refuses to replace the record of a released version.
    with (DATA / f"signatures-{rm.__version__}.txt").open("x", encoding="utf-8") as file:
        file.writelines(lines)
    for name, (make_rows, arguments) in STORED_DAILY.items():
        if not (path := DATA / f"{name}.parquet").exists():
            make_rows().reg.summarize(**{"actual": "y"} | arguments).write_parquet(path)
