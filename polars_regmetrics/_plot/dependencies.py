"""The libraries of the `plot` extra."""

from importlib.util import find_spec


def require_plot_extra() -> None:
    if missing := [name for name in ("altair", "jinja2", "vl_convert") if not find_spec(name)]:
        raise ModuleNotFoundError(
            f"charts and reports need {', '.join(missing)}: install the extra "
            "`polars-regmetrics[plot]`, or run `pip install altair jinja2 vl-convert-python`"
        )
