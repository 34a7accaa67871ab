"""Print pip constraints that pin each dependency of the package to its lowest declared version."""

import re
import tomllib
from pathlib import Path

PYPROJECT = Path(__file__).parent.parent / "pyproject.toml"


def lowest_versions() -> list[str]:
    """Return a pin such as "numpy==2.0" for each dependency, with those of the users' extras.

    Raise ValueError if one declares no lowest version.
    """
    project = tomllib.loads(PYPROJECT.read_text(encoding="utf-8"))["project"]
    requirements = list(project["dependencies"])
    for extra, more in project["optional-dependencies"].items():
        if extra != "dev":
            requirements += more
    pins = []
    for requirement in requirements:
        match = re.fullmatch(r"(?P<name>[\w-]+)(\[.*\])?>=(?P<version>[\d.]+)", requirement)
        if match is None:
            raise ValueError(f"{requirement!r} in pyproject.toml is not of the form name>=version")
        pins.append(f"{match['name']}=={match['version']}")
    return pins


if __name__ == "__main__":
    print(*lowest_versions(), sep="\n")
