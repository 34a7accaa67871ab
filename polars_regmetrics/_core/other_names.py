"""What other libraries and fields call our metrics and their arguments."""

_NAMES = {
    "'mae'": "mean_absolute_error l1",
    "'mse'": "mean_squared_error l2",
    "'rmse'": "root_mean_squared_error rmsd",
    "'msle'": "mean_squared_log_error",
    "'rmsle'": "root_mean_squared_log_error",
    "'median_ae'": "median_absolute_error medae mdae",
    "'median_ape'": "mdape",
    "'mape'": "mean_absolute_percentage_error",
    "'wape'": "wmape nd normalized_deviation",
    "'bias'": "me mbe mean_error",
    "'relative_bias'": "pbias",
    "'r2'": "r2_score nse nash_sutcliffe rsq_trad r_squared",
    "'explained_variance'": "explained_variance_score",
    "'tweedie_deviance'": "mean_tweedie_deviance tweedie",
    "'poisson_deviance'": "mean_poisson_deviance poisson",
    "'gamma_deviance'": "mean_gamma_deviance gamma",
    "'pinball'": "mean_pinball_loss quantile_loss quantile_score",
    "'d2_tweedie'": "d2_tweedie_score",
    "'d2_pinball'": "d2_pinball_score",
    "'d2_absolute_error'": "d2_absolute_error_score",
    "'concordance'": "ccc",
    "'coverage'": "picp",
    "'interval_score'": "winkler winkler_score mis",
    "'interval_score' with `scale=`": "msis",
    "'pinball' with `scale=`": "spl scaled_quantile_loss",
    "'weighted_interval_score'": "wis",
    "'rmsse' with `per=` and `per_weights=`": "wrmsse",
    "'crps'": "crps_ensemble",
    "'log_score_normal'": "nll logs log_score",
}
OTHER_NAMES = {other: ours for ours, others in _NAMES.items() for other in others.split()}

# For each argument of other libraries, those of ours that it may stand for.
_ARGUMENTS = {
    "weights": "sample_weight sample_weights weight case_weights",
    "actual": "y_true y truth target observed",
    "predicted": "y_pred pred prediction estimate",
    "by": "group_by groupby group groups segment segments",
    "metrics metric": "scoring",
    "confidence": "ci conf_level confidence_level",
    "quantile level": "alpha q tau",
    "index order_by": "index_column time date",
    "period": "window window_size",
    "every": "freq",
}
OTHER_ARGUMENTS = {
    other: ours.split() for ours, others in _ARGUMENTS.items() for other in others.split()
}
