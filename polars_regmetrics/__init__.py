"""Regression metrics as native Polars expressions. Importing registers `.reg`."""

from . import _namespace  # noqa: F401
from ._analysis.audit import audit
from ._analysis.calibration import calibration
from ._analysis.compare import compare
from ._analysis.concentration import concentration, worst_rows
from ._analysis.conditions import segment_filter
from ._analysis.dask_cluster import summarize_files
from ._analysis.decomposition import decompose
from ._analysis.diebold_mariano import diebold_mariano
from ._analysis.evaluate import evaluate
from ._analysis.rolling import rolling
from ._analysis.summary import Summary, read_summary, summarize
from ._analysis.worst_segments import worst_segments
from ._core.custom import loss, metric
from ._core.inputs import Column
from ._core.metric import Metric
from ._core.reductions import Rows
from ._metrics.agreement import concordance, gini, kge, pearson, spearman
from ._metrics.catalog import catalog
from ._metrics.deviance import gamma_deviance, poisson_deviance, tweedie_deviance
from ._metrics.fit import (
    adjusted_r2,
    d2_absolute_error,
    d2_pinball,
    d2_tweedie,
    explained_variance,
    r2,
)
from ._metrics.forecast import mase, naive_scale, rmsse, skill
from ._metrics.quantiles import coverage, interval_score, pinball, weighted_interval_score
from ._metrics.relative import mape, median_ape, msle, nrmse, relative_bias, rmsle, smape, wape
from ._metrics.row_errors import absolute_error, error, log_error, percentage_error, squared_error
from ._metrics.size import bias, huber, log_cosh, mae, max_error, median_ae, mse, rmse, within
from ._viz.report import Report, report

__all__ = [
    "Column",
    "Metric",
    "Report",
    "Rows",
    "Summary",
    "absolute_error",
    "adjusted_r2",
    "audit",
    "bias",
    "calibration",
    "catalog",
    "compare",
    "concentration",
    "concordance",
    "coverage",
    "d2_absolute_error",
    "d2_pinball",
    "d2_tweedie",
    "decompose",
    "diebold_mariano",
    "error",
    "evaluate",
    "explained_variance",
    "gamma_deviance",
    "gini",
    "huber",
    "interval_score",
    "kge",
    "log_cosh",
    "log_error",
    "loss",
    "mae",
    "mape",
    "mase",
    "max_error",
    "median_ae",
    "median_ape",
    "metric",
    "mse",
    "msle",
    "naive_scale",
    "nrmse",
    "pearson",
    "percentage_error",
    "pinball",
    "poisson_deviance",
    "r2",
    "read_summary",
    "relative_bias",
    "report",
    "rmse",
    "rmsle",
    "rmsse",
    "rolling",
    "segment_filter",
    "skill",
    "smape",
    "spearman",
    "squared_error",
    "summarize",
    "summarize_files",
    "tweedie_deviance",
    "wape",
    "weighted_interval_score",
    "within",
    "worst_rows",
    "worst_segments",
]
