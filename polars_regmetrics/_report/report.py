"""The public `report` function, which assembles the sections, and the `Report` that it returns."""

from __future__ import annotations

import base64
import hashlib
import html
import pathlib
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import polars as pl

from .._core.call_hints import suggest_keywords
from .._core.inputs import Column, as_list
from .._core.lazy import jinja2
from .._gate.gate import Gate
from .._inference.confidence import Confidence
from .._monitoring.calendar import Reference
from .._plot.dependencies import require_plot_extra
from .._plot.formatting import sanitize_text
from .._requests.draft import ModelLimit
from .._requests.frames import AnyFrame
from .._requests.models import Long
from .._requests.quantile_rows import levels_caveat
from .._requests.resolution import DEFAULT_METRICS, Columns, Metrics, request_for
from .._results.caveats import warn_if_any
from .._scans.buckets import Span
from .._scans.rescans import assert_same_rows
from .._summaries.paths import Path
from .._tables.rank import MAX_MODELS
from .by_segment import segment_sections
from .calibration_findings import calibration_section
from .coverage import coverage_sections
from .data_problems import data_problems_section
from .front_page import front_page
from .largest_errors import largest_errors_section
from .model_scores import scores_section
from .page import Section
from .release import release_section
from .study import Study
from .trend import trend_section
from .weak_spots import weak_spot_sections


class Report:
    """A self-contained HTML page of results, as returned by `report`.

    It needs no network access, and is readable with JavaScript turned off. A notebook displays it
    inline.

    Examples
    --------
    >>> report = pl.read_csv("examples/ames.csv").reg.report("price", ["linear", "boosting"])
    >>> report.findings.filter("flagged")["kind"].to_list()
    ['bias']
    """

    def __init__(self, title: str, scope: str, sections: Sequence[Section]) -> None:
        self._title = sanitize_text(title, 300)
        self._scope = scope
        self._findings, self._sections = front_page(sections)

    @property
    def findings(self) -> pl.DataFrame:
        """The conclusions at the top of the page, as a frame with a row for each.

        - `kind`: one of `release`, `ranking`, `bias`, `segment`, `weak_spot`, `biased_spot`,
          `calibration`, `trend`, `concentration` and `data`.
        - `text`: the finding, in words.
        - `flagged`: true if the finding reports a problem.

        All that could not be judged is one finding. If that spans several kinds, its own is `data`.
        """
        schema = {"kind": pl.String(), "text": pl.String(), "flagged": pl.Boolean()}
        rows = [(finding.kind, finding.text, finding.flagged) for finding in self._findings]
        return pl.DataFrame(rows, schema, orient="row")

    def save(self, path: Path) -> None:
        """Write the page as one HTML file at `path`.

        Examples
        --------
        >>> import pathlib, tempfile
        >>> report = pl.read_csv("examples/ames.csv").reg.report("price", "boosting")
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     report.save(pathlib.Path(folder, "report.html"))
        """
        pathlib.Path(path).expanduser().write_text(self._page, encoding="utf-8")

    def _repr_html_(self) -> str:
        """Return the page inside an iframe, so that its styles and the notebook's do not mix."""
        style = "width: 100%; height: 700px; border: 0"
        page = html.escape(self._page)
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe>'

    @cached_property
    def _page(self) -> str:
        """The complete HTML document, rendered on first use."""

        loader = jinja2.PackageLoader(str(__package__), ".")
        templates = jinja2.Environment(
            loader=loader, autoescape=True, undefined=jinja2.StrictUndefined
        )
        script = loader.get_source(templates, "tables.js")[0]
        return templates.get_template("report.html").render(
            title=self._title,
            scope=self._scope,
            findings=self._findings,
            sections=self._sections,
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )


@suggest_keywords
def report(
    frame: AnyFrame,
    actual: Column,
    predicted: Column,
    *,
    by: Columns | None = None,
    features: Columns | None = None,
    weights: Column | None = None,
    metrics: Metrics = DEFAULT_METRICS,
    index: str | pl.Expr | None = None,
    every: Span | None = None,
    confidence: float = 0.95,
    cluster: Columns | None = None,
    per: Columns | None = None,
    per_weights: Column | None = None,
    resamples: int = 1000,
    seed: int = 0,
    folds: Columns | None = None,
    test_share: float | None = None,
    baseline: Column | None = None,
    margin: float = 0.0,
    reference: Reference | None = None,
    title: str | None = None,
) -> Report:
    """Build an HTML report on which model is best, where it fails, and whether it may ship.

    The report also says how certain each result is. It needs the `plot` extra.

    Parameters
    ----------
    by
        The keys of the segments. The report gets a section for each key, and one for all the keys
        combined.
    features
        Columns to search for segments with large errors or a bias, as `worst_segments` does.
    metrics
        The metrics to show. The models are ranked by the first one that has a value. The later
        sections are about the best model that is not the baseline, and has not been replaced.
    index, every
        A time column and the length of a period, as for `rolling`. They add a section on changes
        over time.
    reference
        The range of periods that count as normal, as for `monitor`. The default is the first 40% of
        the periods, and at least four.
    baseline, margin
        The model in production, and how much worse than it a new model may be, as for `check`. The
        report then opens with the decision of `check`, based on the first of `metrics`. If
        `metrics` is left at its default, the decision is based on RMSE, the default of `check`.
    title
        The page's heading.
    folds, test_share
        As for `compare`. They serve to score and compare the models. The other sections pool the
        folds of the first repeat, or read the first random holdout, so that no row counts twice.
    frame, actual, predicted, weights, confidence, cluster, per, per_weights, resamples, seed
        As for `evaluate`.

    Returns
    -------
    A `Report`. Save it with `.save(path)`, or read its conclusions from `.findings`.

    Examples
    --------
    >>> houses = pl.read_csv("examples/ames.csv")
    >>> print(houses.reg.report("price", ["linear", "boosting"]).findings["text"][0])
    “boosting” is the best of 2 models: it misses by 17,500 on average (MAE; lower is better), ...
    """
    require_plot_extra()

    options = Confidence(confidence, resamples, seed)
    if (index is None) != (every is None):
        raise ValueError("`index` and `every` go together, as in `index='day', every='1w'`")
    if reference is not None and index is None:
        raise ValueError("`reference` names periods, so it needs `index` and `every`")
    # The gate is built only to reject an invalid margin before any data is read.
    Gate(has_baseline=baseline is not None, metric="rmse", margin=margin, limits={})
    role_columns: dict[str, Any] = {
        "features": features,
        "index": index,
        "cluster": cluster,
        "per": per,
        "per_weights": per_weights,
    }
    request = request_for(
        frame,
        actual,
        predicted,
        by=by,
        weights=weights,
        metrics=metrics,
        baseline=baseline,
        folds=folds,
        test_share=test_share,
        limit=ModelLimit("report", MAX_MODELS),
        **role_columns,
    )
    request.with_keys().layout.check_names(request.metric_names)
    with assert_same_rows(request):
        study = Study(request, options, every)
        warn_if_any(levels_caveat(study.request))
        sections = [scores_section(study)]
        if baseline is not None:
            has_default_metrics = tuple(as_list(metrics)) == DEFAULT_METRICS
            gate_score = (
                study.overall_request.with_metrics("rmse").scores[0]
                if has_default_metrics
                else study.first_score
            )
            sections.insert(0, release_section(study, gate_score, margin))
        if study.leader is not None:
            if every is not None:
                sections.append(trend_section(study, request, every, reference))
            sections += [*segment_sections(study), *weak_spot_sections(study)]
            if study.is_point_forecast:
                sections.append(calibration_section(study))
            sections += coverage_sections(study)
            if study.is_point_forecast:
                sections.append(
                    largest_errors_section(study, numbered=not isinstance(predicted, Long))
                )
        return Report(
            title or f"Predictions of {study.target}",
            study.scope,
            [*sections, data_problems_section(study)],
        )
