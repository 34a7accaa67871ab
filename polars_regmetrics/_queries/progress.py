"""A progress bar for long runs."""

import sys
from typing import Any

from .._core.lazy import tqdm


def progress(total: int, unit: str) -> Any:
    """Return a tqdm progress bar, which shows only on a terminal and only after one second."""

    bar_format = "{percentage:3.0f}% of {total:,} {unit} |{bar}| {elapsed}<{remaining}"
    is_terminal = sys.stderr is not None and sys.stderr.isatty()
    return tqdm.tqdm(
        total=total, unit=unit, bar_format=bar_format, disable=not is_terminal, delay=1, leave=False
    )
