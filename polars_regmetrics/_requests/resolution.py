"""Check a table's arguments and resolve them into a `Request`.

Every input expression is evaluated over the whole frame, before any grouping.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import polars as pl

from .._core.definition import Binding, Definition
from .._core.inputs import Column, Shape, as_expr, as_list, require_sortable_times
from .._core.matching import TEMPLATE, match_columns_to_models, owners_by_name, require_same_order
from .._core.metric import Metric, resolve
from .._core.score import Score
from .._core.warning import warn
from .._partials.score import ACTUAL, PREDICTED, WEIGHTS, scores_of
from .._results.layout import EACH_TARGET, MODEL, TARGET, Layout
from .argument_reader import (
    STEP_COUNTS,
    ArgumentReader,
    ResolvedColumn,
    is_target,
    names_of,
    target_first,
)
from .draft import Draft, ModelLimit, Skipped
from .folds import check_fold_arguments, require_folds_to_score
from .frames import AnyFrame, open_frame
from .hubverse import rows_to_score
from .models import Long
from .quantile_rows import Pick, as_levels, for_quantile_rows
from .request import LogRequest, Origin, Request, WideRequest, model_column
from .roles import Roles, required_column
from .sample_rows import require_metrics_of_samples

Columns: TypeAlias = str | pl.Expr | Sequence[str | pl.Expr]
Metrics: TypeAlias = str | Metric[...] | Sequence[str | Metric[...]]

DEFAULT_METRICS = ("mae", "rmse", "r2", "bias")
_ONE_COLUMN_ROLES = (
    "per_weights",
    "index",
    "order_by",
    "feature",
    "lag",
    "horizon",
    "quantile",
    "sample",
)


def request_for(
    frame: AnyFrame,
    actual: Column,
    predicted: Column,
    *,
    skipped: Skipped = "fill",
    limit: ModelLimit | None = None,
    **arguments: Any,
) -> Request:
    """Resolve a table's arguments and return the checked `Request`, for a table that runs at once.

    This is `draft_for` followed by `Draft.request`, so it may read the rows of a log.
    """
    draft = draft_for(frame, actual, predicted, **arguments)
    request = draft.request(skipped=skipped, limit=limit)
    require_folds_to_score(request)
    return request


def draft_for(
    frame: AnyFrame,
    actual: Column,
    predicted: Column,
    *,
    by: Columns | None = None,
    weights: Column | None = None,
    metrics: Metrics | Sequence[Definition] = (),
    baseline: Column | None = None,
    folds: Columns | None = None,
    test_share: Any = None,
    takes_targets: bool = False,
    **role_columns: Column | None,
) -> Draft:
    """Return a `Draft`: a table's arguments resolved against the schema, before the rows are read.

    `role_columns` are the arguments that fill `Roles`, such as `cluster`. With `takes_targets`,
    `actual` may match several columns. Raise if an argument is invalid.
    """
    check_fold_arguments(folds, test_share, role_columns)
    if folds is not None:
        role_columns["per"] = folds
    _check_arguments(role_columns)
    source = open_frame(frame)
    definitions = [resolve(metric) for metric in as_list(metrics)]
    reader = ArgumentReader(source, rows_to_score(source, predicted, definitions))
    if isinstance(predicted, Long):
        role_columns |= {
            "row": predicted.row,
            "quantile": predicted.quantile,
            "sample": predicted.sample,
        }
    if role_columns.get("quantile") is not None:
        definitions = [*map(for_quantile_rows, definitions)]
    if role_columns.get("sample") is not None:
        require_metrics_of_samples(definitions)
    scores = scores_of(definitions, weights is not None)
    for score in scores:
        score.merges  # noqa: B018 - tracing refuses a formula that bypasses `rows`
    actuals = reader.find("actual", actual) if takes_targets else []
    if len(actuals) > 1 or (actuals and _has_target_placeholder(predicted)):
        reader.keep(ACTUAL, reader.stack_targets(actuals), "number")
        _require_one_meaning_of_target(reader, [by, *role_columns.values()])
        if role_columns.get("row") is not None:
            role_columns["row"] = [TARGET, *as_list(role_columns["row"])]
    else:
        reader.keep(ACTUAL, reader.find_one("actual", actual), "number")
    has_targets = bool(reader.targets) and not any(map(is_target, as_list(role_columns.get("per"))))
    if has_targets:
        by = target_first(by)
    if weights is not None:
        reader.keep(WEIGHTS, reader.find_one("weights", weights), "number")
    keys = _resolve_keys(reader, by)
    if isinstance(predicted, Long):
        has_model_column = predicted.model is not None
        model_slots = _keep_long_columns(reader, predicted, scores)
        only_model = None if has_model_column else (reader.sources[PREDICTED].name,)
        layout = Layout(names_of(keys), only_model, has_model_column, has_targets)
        if isinstance(baseline, pl.Expr | pl.Series):
            raise TypeError("with `rm.long`, `baseline` is the name of one of the models")
        baseline = None if baseline is None else str(baseline)
    else:
        models, baseline = _resolve_models(reader, predicted, baseline, scores)
        _require_models_of_every_target(list(models), reader.targets)
        is_list = isinstance(predicted, list | tuple)
        has_model_column = is_list or _is_multi_column(predicted, "predicted")
        layout = Layout(names_of(keys), tuple(models), has_model_column, has_targets)
        model_slots = _keep_wide_columns(reader, models, scores)
    for key, column in zip(layout.keys, keys, strict=True):
        reader.keep(key, column)
    roles = Roles(
        **{role: _keep_role(reader, role, v) for role, v in role_columns.items() if v is not None}
    )
    _require_part_outside_row(roles, reader)
    if folds is not None:
        roles = replace(roles, folds=roles.per, test_share=test_share)
    request = (LogRequest if isinstance(predicted, Long) else WideRequest)(
        rows=reader.narrow(source.outline(reader.inputs)),
        layout=layout,
        scores=scores,
        counts=_slots_by_count(scores),
        weights=None if weights is None else WEIGHTS,
        model_slots=model_slots,
        sources=reader.sources,
        roles=roles,
        origin=Origin(),
        baseline=baseline,
        numeric_labels=frozenset(reader.numeric_labels),
    )
    picks = {slot: b.column for slot, _, b in _column_options(scores) if isinstance(b.column, Pick)}
    return Draft(request, reader, picks)


def _require_part_outside_row(roles: Roles, reader: ArgumentReader) -> None:
    """Raise ValueError if `row` includes the column of quantile levels or of sample numbers.

    Each quantile or sample would then count as a forecast of its own.
    """
    if (part := roles.quantile or roles.sample) is not None:
        name = reader.sources[part].label
        if name in (reader.sources[column].label for column in roles.row):
            raise ValueError(
                f"`row` identifies a whole forecast, so leave out {name!r}, which tells its "
                "quantiles or samples apart"
            )


def _check_arguments(role_columns: Mapping[str, Column | None]) -> None:
    """Raise for a computed feature, or for `per_weights` without `per`."""
    features = as_list(role_columns.get("features"))
    if not all(as_expr(feature, "features").meta.is_column_selection() for feature in features):
        raise TypeError("`features` must be columns: add a computed one with `with_columns` first")
    if role_columns.get("per_weights") is not None and role_columns.get("per") is None:
        raise ValueError("`per_weights` weighs the units of `per`: pass that too, or use `weights`")


def require_order(request: Request) -> None:
    """Raise TypeError if `order_by` is missing or is text, which may not sort in time order."""
    require_sortable_times(request.sources[required_column(request.roles.order_by)].dtype)


def require_times(times: pl.Series) -> None:
    """Raise ValueError if these values of `order_by` include a null."""
    if times.has_nulls():
        raise ValueError("`order_by` has nulls, whose rows have no place in time: leave them out")


def is_step_count(steps: pl.Expr) -> pl.Expr:
    """Return per row whether a lag or horizon is a whole number of at least 1; False if null."""
    return ((steps >= 1) & (steps % 1 == 0)).fill_null(False)


def _has_target_placeholder(predicted: Column) -> bool:
    """Test whether any column name in `predicted` contains the placeholder "{target}"."""
    items = as_list(predicted.predicted if isinstance(predicted, Long) else predicted)
    return any(isinstance(item, str) and EACH_TARGET in item for item in items)


def _require_one_meaning_of_target(reader: ArgumentReader, arguments: Sequence[Column]) -> None:
    """Raise ValueError if "target" could mean the key of several targets or a frame's column."""
    is_named = any(is_target(item) for argument in arguments for item in as_list(argument))
    if is_named and TARGET in reader.frame and TARGET not in reader.targets:
        raise ValueError(
            f"with several targets, {TARGET!r} is the key that tells them apart, but the frame has "
            f"a column of that name too: rename it, as in `.rename({{{TARGET!r}: 'kind'}})`"
        )


def _require_models_of_every_target(models: Sequence[str], targets: Sequence[str]) -> None:
    """Raise ValueError if the models are named after different targets, as predictions of one are.

    A table scores every model on every target.
    """
    owners = [owners_by_name([model], targets)[0] for model in models]
    if len(set(owners) - {None}) > 1:
        raise ValueError(
            f"each of {list(models)} would be scored against each of the targets {list(targets)}. "
            f"To give each target its own predictions, name them by a pattern, as in "
            f"'{EACH_TARGET}_hat'"
        )


def _resolve_keys(reader: ArgumentReader, by: Columns | None) -> list[ResolvedColumn]:
    """Return the columns that `by` matches, in order, and warn of any item that matches none."""
    matches = [reader.find_keys("by", item) for item in as_list(by)]
    for item, columns in zip(as_list(by), matches, strict=True):
        if not columns:
            warn(f"`by` holds {item!r}, which matches no column, so the result is not split by it")
    return [column for columns in matches for column in columns]


def _keep_role(reader: ArgumentReader, role: str, value: Column) -> Any:
    """Add the columns of an argument such as `cluster` to `reader`; return their private names.

    The result is one name for a role that takes one column, and otherwise a tuple of names.
    """
    columns = (
        [reader.find_one(role, value)]
        if role in _ONE_COLUMN_ROLES
        else reader.find_keys(role, value)
    )
    if not columns and (as_list(value) or role == "per"):
        raise ValueError(f"`{role}` matches no column")
    if role == "quantile":
        columns = [ResolvedColumn(s, as_levels(column, s.dtype, s.name)) for s, column in columns]
    if role in STEP_COUNTS and (source := columns[0].source).dtype.is_temporal():
        raise TypeError(
            f"`{role}` is a number of steps, but {source.name!r} has type {source.dtype}: divide a "
            f"duration by a step, as in `pl.col({source.name!r}) / pl.duration(days=1)`"
        )
    shape: Shape | None = "number" if role in ("per_weights", *STEP_COUNTS) else None
    names = tuple(reader.keep(f":{role} {i}", column, shape) for i, column in enumerate(columns))
    return names[0] if role in _ONE_COLUMN_ROLES else names


def _resolve_models(
    reader: ArgumentReader, predicted: Column, baseline: Column | None, scores: Sequence[Score]
) -> tuple[dict[str, ResolvedColumn], str | None]:
    """Return each model's prediction column by model name, and the baseline's name or None.

    The baseline is included among the models. Raise if there is no model, or if two share a name.
    """

    def column_or_placeholder(item: Column) -> Column:
        """Return `item`, or a null column of that name if it is absent and no metric needs it.

        Where only bounds are scored, a model's name need not be a column.
        """
        needs_column = not scores or any(score.metric.prediction for score in scores)
        is_absent = isinstance(item, str) and item not in reader.frame
        if needs_column or not is_absent or _is_multi_column(item, "predicted"):
            return item
        return pl.lit(None).alias(str(item))

    predictions: list[ResolvedColumn] = []
    computed: list[str] = []  # the models that are not simply the column of their name
    for item in as_list(predicted):
        columns = reader.find("predicted", [column_or_placeholder(item)])
        predictions += columns
        if not _selects_columns(item):
            computed += names_of(columns)
    if not predictions:
        raise ValueError("`predicted` matches no column")
    _require_distinct(names_of(predictions))
    models = dict(zip(names_of(predictions), predictions, strict=True))
    if baseline is None:
        return models, None
    baseline_column = reader.find_one("baseline", column_or_placeholder(baseline))
    name = baseline_column.source.name
    if name in models and not (isinstance(baseline, str) and len(models) > 1):
        name += " (baseline)"
    # The baseline takes the place of the model of its name, so that must be the same column.
    _require_distinct([*computed, name])
    return models | {name: baseline_column}, name


def _selects_columns(item: Column) -> bool:
    """Test whether `item` only selects existing columns, without computing or renaming them."""
    return as_expr(item, "predicted").meta.is_column_selection()


def _require_distinct(models: Sequence[str]) -> None:
    """Raise ValueError if two models have the same name."""
    if len(set(models)) < len(models):
        raise ValueError(f"two models have the same name in {list(models)}: use `.alias` on one")


def _keep_wide_columns(
    reader: ArgumentReader, models: Mapping[str, ResolvedColumn], scores: Sequence[Score]
) -> tuple[str, ...]:
    """Add each model's prediction and the metrics' column options to `reader`.

    Return the slots for which each model has a column of its own: the prediction, and any option
    that is given per model.
    """
    for model, column in models.items():
        _keep_prediction(reader, model_column(PREDICTED, model), column, scores)
    model_slots = [PREDICTED]
    names = names_of([*models.values()])
    for slot, option, (declared, value) in _column_options(scores):
        if isinstance(value, str) and TEMPLATE in value:
            columns = [reader.find_one(option, value.replace(TEMPLATE, name)) for name in names]
        else:
            columns = reader.find(option, value)
            by_name = not isinstance(value, list | tuple) and _is_multi_column(value, option)
            by_name &= len(columns) > 1 or declared.owner == "model"
            order = match_columns_to_models(option, names_of(columns), names, by_name)
            if order is None:
                reader.keep(slot, columns[0], "number")
                continue
            columns = [columns[i] for i in order]
            if (
                declared.owner == "model"
                and not by_name
                and set(names).isdisjoint(names_of(columns))
            ):
                require_same_order(names, names_of(columns))
        model_slots.append(slot)
        for model, column in zip(models, columns, strict=True):
            reader.keep(model_column(slot, model), column, "number")
    return tuple(model_slots)


def _keep_long_columns(
    reader: ArgumentReader, predicted: Long, scores: Sequence[Score]
) -> tuple[str, ...]:
    """Add a log's prediction, its model names and the metrics' column options to `reader`.

    Return the slots whose values belong to a model: the prediction and every column option.
    """
    prediction = reader.find_one("predicted", predicted.predicted)
    if predicted.sample is None:
        _keep_prediction(reader, PREDICTED, prediction, scores)
    else:
        reader.keep(PREDICTED, prediction, "number")
    if predicted.model is None:
        name = prediction.source.name
        model = ResolvedColumn(prediction.source, pl.lit(name, pl.Enum([name])))
    else:
        source, column = reader.find_one("model", predicted.model)
        model = ResolvedColumn(source, column.cast(pl.String))
    reader.keep(MODEL, model)
    model_slots = [PREDICTED]
    for slot, option, (_, value) in _column_options(scores):
        if isinstance(value, Pick):
            model_slots.append(slot)
            reader.sources[slot] = prediction.source
            continue
        if isinstance(value, str) and TEMPLATE in value:
            raise ValueError(
                f"with `rm.long`, `{option}` is read from each model's own rows: name its one "
                f"column, in place of {value!r}"
            )
        model_slots.append(reader.keep(slot, reader.find_one(option, value), "number"))
    return tuple(model_slots)


def _keep_prediction(
    reader: ArgumentReader, name: str, prediction: ResolvedColumn, scores: Sequence[Score]
) -> None:
    """Add a prediction to `reader` as `name`, cast to the numbers or samples that metrics need."""
    shapes = {score.metric.prediction.shape for score in scores if score.metric.prediction}
    for shape in shapes or {"number"}:  # if metrics need two shapes, one of these calls raises
        reader.keep(name, prediction, shape)


def _column_options(scores: Sequence[Score]) -> list[tuple[str, str, Binding]]:
    """Return (slot, option name, binding) for each metric option that is read from a column."""
    return [
        (score.slots[path], str(path[0]), binding)
        for score in scores
        for path, binding in score.metric.column_options.items()
        if path in score.slots
    ]


def _slots_by_count(scores: Sequence[Score]) -> dict[str, Sequence[str]]:
    """Return, for each row-count column of a result, the inputs that a row needs to be counted.

    `n` is always present. If the metrics read different columns, each metric whose inputs differ
    from those of `n` has a count of its own.
    """

    def columns_read(score: Score) -> set[Hashable]:
        """Return keys for a score's inputs, which are equal if two scores read the same column."""
        options = {slot: _comparison_key(value) for slot, _, (_, value) in _column_options([score])}
        return {options.get(slot, slot) for slot in score.inputs}

    if scores and all(columns_read(score) == columns_read(scores[0]) for score in scores):
        return {"n": scores[0].inputs}
    scores_only_bounds = bool(scores) and not any(score.metric.prediction for score in scores)
    n_slots = scores[0].inputs if scores_only_bounds else (ACTUAL, PREDICTED)
    other_counts = {row_count_column(s.name): s.inputs for s in scores if s.inputs != n_slots}
    return {"n": n_slots, **other_counts}


def _comparison_key(value: Column) -> Hashable:
    return value.meta if isinstance(value, pl.Expr) else str(value)


def row_count_column(metric: str) -> str:
    """Return the name of the private column that counts the rows on which a metric was scored."""
    return f":rows of {metric}"


def _is_multi_column(value: Column, role: str) -> bool:
    """Test whether an argument can expand to several columns, as a selector or a regex can."""
    return as_expr(value, role).meta.has_multiple_outputs()
