"""One HTML page on a set of models."""

import html
import pathlib

import polars as pl

from .._analysis.job import DEFAULT_METRICS, AnyFrame, Columns, Metrics
from .._analysis.paths import Path
from .._analysis.resampling import Resampling
from .._core.inputs import Column
from .extra import require_plot_extra


class Report:
    """A page that needs no network and runs no script. It shows itself in a notebook."""

    def __init__(self, page: str) -> None:
        self._page = page

    def save(self, path: Path) -> None:
        """Write the page as one HTML file."""
        pathlib.Path(path).expanduser().write_text(self._page, encoding="utf-8")

    def _repr_html_(self) -> str:
        # In a frame, so that the page's styles and the notebook's leave each other alone.
        style = "width: 100%; height: 700px; border: 0"
        return f'<iframe sandbox style="{style}" srcdoc="{html.escape(self._page)}"></iframe>'


def report(
    frame: AnyFrame,
    actual: Column,
    predicted: Column,
    *,
    by: Columns | None = None,
    features: Columns | None = None,
    weights: Column | None = None,
    metrics: Metrics = DEFAULT_METRICS,
    confidence: float = 0.95,
    cluster: str | pl.Expr | None = None,
    resamples: int = 1000,
    seed: int = 0,
) -> Report:
    """Which model is best, how sure that is, and where it fails, on one page.

    The first of `metrics` ranks the models. `by` adds a section on those segments, and
    `features` one from `worst_segments`. Arguments are as for `evaluate`. Needs the `plot` extra.
    """
    require_plot_extra()
    import jinja2

    from .faults import faults
    from .overview import problems, scores
    from .study import Study

    resampling = Resampling(confidence, resamples, seed)
    study = Study(frame, actual, predicted, by, features, weights, metrics, cluster, resampling)
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    sections = [scores(study), *faults(study), problems(study)]
    return Report(templates.get_template("report.html").render(study=study, sections=sections))
