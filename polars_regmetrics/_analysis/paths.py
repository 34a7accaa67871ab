"""Which files an argument names."""

import glob
import os
from collections import Counter
from collections.abc import Sequence
from typing import TypeAlias

Path: TypeAlias = str | os.PathLike[str]
Paths: TypeAlias = Path | Sequence[Path]


def matching(source: Paths) -> list[str]:
    """The files of a glob, or the entries of a list as they are. None may come twice."""
    if isinstance(source, str | os.PathLike):
        pattern = os.path.expanduser(source)
        exact = os.path.isfile(pattern)  # a name may hold brackets
        paths = [pattern] if exact else sorted(glob.glob(pattern, recursive=True))
    else:
        paths = [os.path.expanduser(path) for path in source]
    if not paths:
        raise FileNotFoundError(f"no file matches {source!r}")
    for path, times in Counter(map(os.path.realpath, paths)).items():
        if times > 1:
            raise ValueError(f"{path} is named {times} times, and its rows would count as often")
    return paths
