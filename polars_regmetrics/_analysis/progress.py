"""Progress of long runs."""

from typing import Any


def progress(total: int, unit: str) -> Any:
    """A bar that shows on a terminal only, and only once a second has passed."""
    from tqdm import tqdm

    return tqdm(total=total, unit=f" {unit}", disable=None, delay=1, leave=False)
