"""The check that the libraries of the `plot` extra are installed."""

from importlib.util import find_spec


def require_plot_extra() -> None:
    """Raise ModuleNotFoundError, with install advice, if a library for charts is missing."""
    if missing := [name for name in ("altair", "jinja2", "vl_convert") if not find_spec(name)]:
        raise ModuleNotFoundError(
            f"charts and reports need {', '.join(missing)}: install the extra "
            "`polars-regmetrics[plot]`, or run `pip install altair jinja2 vl-convert-python`"
        )
