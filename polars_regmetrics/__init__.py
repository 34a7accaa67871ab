"""Regression metrics as native Polars expressions. Importing registers `.reg`."""

from . import _hints, _namespace  # noqa: F401
from ._core.custom import loss, metric
from ._core.inputs import Column
from ._core.metric import Metric
from ._core.rows import Rows
from ._core.warning import RegmetricsWarning
from ._diagnosis.bands import bands
from ._diagnosis.calibration import calibration
from ._diagnosis.concentration import concentration, worst_rows
from ._diagnosis.conditions import segment_filter
from ._diagnosis.decomposition import decompose
from ._diagnosis.lift import lift
from ._diagnosis.reliability import coverage_by_level
from ._diagnosis.worst_segments import worst_segments
from ._gate.check import check
from ._gate.outcome import Check, CheckFailed
from ._metrics.agreement import concordance, gini, kge, pearson, spearman
from ._metrics.catalog import catalog
from ._metrics.deviance import gamma_deviance, poisson_deviance, tweedie_deviance
from ._metrics.distributions import crps, crps_normal, log_score_normal, pit
from ._metrics.fit import (
    adjusted_r2,
    d2_absolute_error,
    d2_pinball,
    d2_tweedie,
    explained_variance,
    r2,
)
from ._metrics.forecast import mase, rmsse, skill
from ._metrics.quantiles import (
    coverage,
    interval_score,
    interval_width,
    pinball,
    weighted_interval_score,
)
from ._metrics.relative import mape, median_ape, msle, nrmse, relative_bias, rmsle, smape, wape
from ._metrics.row_errors import absolute_error, error, log_error, percentage_error, squared_error
from ._metrics.scaling import naive_scale
from ._metrics.size import (
    bias,
    error_quantile,
    huber,
    log_cosh,
    mae,
    max_error,
    median_ae,
    mse,
    rmse,
    within,
)
from ._monitoring.incidents import incidents
from ._monitoring.monitor import monitor
from ._plot.plot import plot
from ._report.report import Report, report
from ._requests.models import long
from ._summaries.dask_cluster import summarize_files
from ._summaries.explain_change import explain_change
from ._summaries.summary import Summary, read_summary, summarize
from ._tables.audit import audit
from ._tables.compare import compare
from ._tables.compare_segments import compare_segments
from ._tables.diebold_mariano import diebold_mariano
from ._tables.evaluate import evaluate
from ._tables.rank import rank
from ._tables.rolling import rolling
from ._tables.scales import scales

__version__ = "0.4.0"

__all__ = [
    "Check",
    "CheckFailed",
    "Column",
    "Metric",
    "RegmetricsWarning",
    "Report",
    "Rows",
    "Summary",
    "absolute_error",
    "adjusted_r2",
    "audit",
    "bands",
    "bias",
    "calibration",
    "catalog",
    "check",
    "compare",
    "compare_segments",
    "concentration",
    "concordance",
    "coverage",
    "coverage_by_level",
    "crps",
    "crps_normal",
    "d2_absolute_error",
    "d2_pinball",
    "d2_tweedie",
    "decompose",
    "diebold_mariano",
    "error",
    "error_quantile",
    "evaluate",
    "explain_change",
    "explained_variance",
    "gamma_deviance",
    "gini",
    "huber",
    "incidents",
    "interval_score",
    "interval_width",
    "kge",
    "lift",
    "log_cosh",
    "log_error",
    "log_score_normal",
    "long",
    "loss",
    "mae",
    "mape",
    "mase",
    "max_error",
    "median_ae",
    "median_ape",
    "metric",
    "monitor",
    "mse",
    "msle",
    "naive_scale",
    "nrmse",
    "pearson",
    "percentage_error",
    "pinball",
    "pit",
    "plot",
    "poisson_deviance",
    "r2",
    "rank",
    "read_summary",
    "relative_bias",
    "report",
    "rmse",
    "rmsle",
    "rmsse",
    "rolling",
    "scales",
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


def __getattr__(name: str) -> None:
    raise _hints.module_attribute_error(name, __all__)
