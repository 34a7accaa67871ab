"""Progress of long runs."""

from typing import Any


def progress(total: int, unit: str) -> Any:
    """A bar that shows on a terminal only, and only once a second has passed."""
    from tqdm import tqdm

    text = "{percentage:3.0f}% of {total:,} {unit} |{bar}| {elapsed}<{remaining}"
    return tqdm(total=total, unit=unit, bar_format=text, disable=None, delay=1, leave=False)
