"""From a table's arguments to a `Request`. Every input is evaluated over the whole frame."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeAlias

import polars as pl

from .._core.definition import Binding, Definition
from .._core.inputs import Column, Shape, as_expr, as_floats, is_number, listed
from .._core.metric import Metric, resolve
from .._core.warning import warn
from .layout import MODEL, Layout
from .models import TEMPLATE, Long, assign
from .plan import ACTUAL, PREDICTED, WEIGHTS, Score, scores_of
from .request import Request, Source, own_column

AnyFrame: TypeAlias = pl.DataFrame | pl.LazyFrame
Columns: TypeAlias = str | pl.Expr | Sequence[str | pl.Expr]
Metrics: TypeAlias = str | Metric[...] | Sequence[str | Metric[...]]

DEFAULT_METRICS = ("mae", "rmse", "r2", "bias")
_ONE_COLUMN = ("per_weights", "index", "order_by", "feature", "lag")


class _Found(NamedTuple):
    """A column that an argument came to."""

    source: Source
    column: pl.Expr


class _Reader:
    """Evaluates arguments on a frame, and gathers the columns of a request."""

    def __init__(self, frame: pl.LazyFrame) -> None:
        self.frame, self.schema = frame, frame.collect_schema()
        self.computed: list[pl.Expr] = []
        self.columns: dict[str, pl.Expr] = {}
        self.sources: dict[str, Source] = {}
        self._numbers: set[str] = set()

    def find(self, role: str, value: Column) -> list[_Found]:
        return [found for item in listed(value) for found in self._expand(role, item)]

    def one(self, role: str, value: Column) -> _Found:
        found = self.find(role, [value] if value is None else value)
        if len(found) != 1:
            raise ValueError(f"`{role}` must be one column, but it matches {list(_names(found))}")
        return found[0]

    def keep(self, name: str, found: _Found, shape: Shape | None = None) -> str:
        """Put a column in the request; given a shape, as floats."""
        (label, dtype, _), column = found
        self.columns[name] = column if shape is None else as_floats(column, dtype, label, shape)
        self.sources[name] = found.source
        if shape is not None:
            self._numbers.add(column.meta.output_name())
        return name

    def has_no_nulls(self, frame: AnyFrame) -> bool:
        """Whether the numbers are all columns of an eager frame, which knows that for free."""
        return isinstance(frame, pl.DataFrame) and all(
            name in self.schema
            and not frame[name].has_nulls()
            and not self.schema[name].is_nested()
            for name in self._numbers
        )

    def rows(self) -> pl.LazyFrame:
        return self.frame.with_columns(self.computed).select(**self.columns)

    def _expand(self, role: str, item: Column) -> list[_Found]:
        if isinstance(item, str) and item in self.schema and not item.startswith("^"):
            return [
                _Found(Source(item, self.schema[item], item), pl.col(item))
            ]  # quick, for many models
        prefix = f":argument {len(self.computed)}:"
        self.computed.append(as_expr(item, role).name.prefix(prefix))
        schema = self.frame.select(self.computed[-1]).collect_schema()
        names = {private: private.removeprefix(prefix) for private in schema}
        return [
            _Found(Source(name, schema[private], _formula(item) or name), pl.col(private))
            for private, name in names.items()
        ]


def _formula(item: Column) -> str | None:
    """A computed column in words. Polars names it after its first input, which would mislead."""
    if is_number(item):
        return str(item)
    if not isinstance(item, pl.Expr) or item.meta.has_multiple_outputs() or item.meta.is_column():
        return None
    if str(item).endswith(f'.alias("{item.meta.output_name(raise_if_undetermined=False)}")'):
        return None
    text = re.sub(r'col\("(.*?)"\)|dyn \w+: ', r"\1", str(item))
    text = re.sub(r"(?<!\w)\(([\w.]+)\)", r"\1", text.replace("([", "(").replace("])", ")"))
    return text[1:-1] if text.startswith("[") and text.endswith("]") else text


def request_for(
    frame: AnyFrame,
    actual: Column,
    predicted: Column,
    *,
    by: Columns | None = None,
    weights: Column | None = None,
    metrics: Metrics | Sequence[Definition] = (),
    baseline: Column | None = None,
    **carry: Column | None,
) -> Request:
    """`carry` holds further arguments that name columns, such as `cluster`."""
    _check_arguments(frame, carry)
    reader = _Reader(frame.lazy())
    scores = scores_of([resolve(metric) for metric in listed(metrics)], weights is not None)
    for score in scores:
        score.merges  # noqa: B018 - tracing refuses a formula that goes around `rows`
    reader.keep(ACTUAL, reader.one("actual", actual), "number")
    if weights is not None:
        reader.keep(WEIGHTS, reader.one("weights", weights), "number")
    keys = _keys(reader, by)
    if isinstance(predicted, Long):
        layout = Layout(_names(keys), None, names_models=True)
        own, carry["row"] = _read_long(reader, predicted, scores), predicted.row
        if isinstance(baseline, pl.Expr | pl.Series):
            raise TypeError("with `rm.long`, `baseline` is the name of one of the models")
        baseline = None if baseline is None else str(baseline)
    else:
        models, baseline = _models(reader, predicted, baseline, scores)
        several = isinstance(predicted, list | tuple) or _expands(predicted, "predicted")
        layout = Layout(_names(keys), tuple(models), names_models=several)
        own = _read_wide(reader, models, scores)
    for key, found in zip(layout.keys, keys, strict=True):
        reader.keep(key, found)
    carried = {role: _carry(reader, role, v) for role, v in carry.items() if v is not None}
    is_long, rows = layout.models is None, reader.rows()
    return Request(
        rows.drop_nulls(MODEL) if is_long else rows,
        layout,
        scores,
        _counts(scores),
        None if weights is None else WEIGHTS,
        own,
        is_long,
        reader.sources,
        carried,
        baseline,
        is_complete=weights is None and reader.has_no_nulls(frame),
    )


def check_frame(role: str, frame: object) -> None:
    if not isinstance(frame, pl.DataFrame | pl.LazyFrame):
        kind = f"{type(frame).__module__.partition('.')[0]}.{type(frame).__name__}"
        cure = "; convert it with `pl.from_pandas`" if kind.startswith("pandas") else ""
        raise TypeError(
            f"`{role}` must be a Polars DataFrame or LazyFrame of rows, not {kind}{cure}"
        )


def _check_arguments(frame: object, carry: Mapping[str, Column | None]) -> None:
    check_frame("frame", frame)
    features = listed(carry.get("features"))
    if not all(as_expr(feature, "features").meta.is_column_selection() for feature in features):
        raise TypeError("`features` must be columns: add a computed one with `with_columns` first")
    if carry.get("per_weights") is not None and carry.get("per") is None:
        raise ValueError("`per_weights` weighs the units of `per`: pass that too, or use `weights`")


def require_order(request: Request) -> None:
    (time,) = request.carried["order_by"]
    if request.sources[time].dtype in (pl.String, pl.Categorical):
        raise TypeError(
            "`order_by` is text, which may not sort in time order: convert it with "
            "`.str.to_date()` or the like"
        )


def _keys(reader: _Reader, by: Columns | None) -> list[_Found]:
    found = [reader.find("by", item) for item in listed(by)]
    for item in (item for item, columns in zip(listed(by), found, strict=True) if not columns):
        warn(f"`by` holds {item!r}, which matches no column, so the result is not split by it")
    return [column for columns in found for column in columns]


def _carry(reader: _Reader, role: str, value: Column) -> list[str]:
    found = [reader.one(role, value)] if role in _ONE_COLUMN else reader.find(role, value)
    if not found and (listed(value) or role == "per"):
        raise ValueError(f"`{role}` matches no column")
    shape: Shape | None = "number" if role == "per_weights" else None
    return [reader.keep(f":{role} {i}", column, shape) for i, column in enumerate(found)]


def _models(
    reader: _Reader, predicted: Column, baseline: Column | None, scores: Sequence[Score]
) -> tuple[dict[str, _Found], str | None]:
    """Each model's prediction by name, the baseline's too; and the name of the baseline."""

    def or_name(item: Column) -> Column:
        """Where only bounds are scored, a model's name need not be a column."""
        needs_column = not scores or any(score.metric.prediction for score in scores)
        is_absent = isinstance(item, str) and item not in reader.schema
        if needs_column or not is_absent or _expands(item, "predicted"):
            return item
        return pl.lit(None).alias(str(item))

    found = reader.find("predicted", [*map(or_name, listed(predicted))])
    if not found:
        raise ValueError("`predicted` matches no column")
    models = dict(zip(_names(found), found, strict=True))
    if len(models) < len(found):
        raise ValueError(
            f"two models have the same name in {list(_names(found))}: use `.alias` on one"
        )
    if baseline is None:
        return models, None
    rival = reader.one("baseline", or_name(baseline))
    name = rival.source.name
    if name in models and not (isinstance(baseline, str) and len(models) > 1):
        name += " (baseline)"
    return models | {name: rival}, name


def _read_wide(
    reader: _Reader, models: Mapping[str, _Found], scores: Sequence[Score]
) -> tuple[str, ...]:
    """Keep the predictions and the column options. Gives the slots that are each model's own."""
    for model, found in models.items():
        _keep_prediction(reader, own_column(PREDICTED, model), found, scores)
    own, names = [PREDICTED], _names([*models.values()])
    for slot, option, (declared, value) in _column_options(scores):
        if isinstance(value, str) and TEMPLATE in value:
            columns = [reader.one(option, value.replace(TEMPLATE, name)) for name in names]
        else:
            columns = reader.find(option, value)
            by_name = not isinstance(value, list | tuple) and _expands(value, option)
            by_name &= len(columns) > 1 or declared.owner == "model"
            order = assign(option, _names(columns), names, by_name)
            if order is None:
                reader.keep(slot, columns[0], "number")
                continue
            columns = [columns[i] for i in order]
        own.append(slot)
        for model, found in zip(models, columns, strict=True):
            reader.keep(own_column(slot, model), found, "number")
    return tuple(own)


def _read_long(reader: _Reader, predicted: Long, scores: Sequence[Score]) -> tuple[str, ...]:
    source, model = reader.one("model", predicted.model)
    reader.keep(MODEL, _Found(source, model.cast(pl.String)))
    _keep_prediction(reader, PREDICTED, reader.one("predicted", predicted.predicted), scores)
    own = [PREDICTED]
    for slot, option, (_, value) in _column_options(scores):
        if isinstance(value, str) and TEMPLATE in value:
            raise ValueError(
                f"with `rm.long`, `{option}` is read from each model's own rows: name its one "
                f"column, in place of {value!r}"
            )
        own.append(reader.keep(slot, reader.one(option, value), "number"))
    return tuple(own)


def _keep_prediction(reader: _Reader, name: str, found: _Found, scores: Sequence[Score]) -> None:
    shapes = {score.metric.prediction.shape for score in scores if score.metric.prediction}
    for shape in shapes or {"number"}:  # no column is of two shapes, so one of them is refused
        reader.keep(name, found, shape)


def _column_options(scores: Sequence[Score]) -> list[tuple[str, str, Binding]]:
    """The slot, name and binding of each option that is a column."""
    return [
        (score.slots[path], str(path[0]), binding)
        for score in scores
        for path, binding in score.metric.column_options.items()
        if path in score.slots
    ]


def _counts(scores: Sequence[Score]) -> dict[str, Sequence[str]]:
    """`n` counts the rows that are scored. If metrics read different columns, each has a count."""

    def read(score: Score) -> set[str]:
        options = {slot: str(value) for slot, _, (_, value) in _column_options([score])}
        return {options.get(slot, slot) for slot in score.inputs}

    if scores and all(read(score) == read(scores[0]) for score in scores):
        return {"n": scores[0].inputs}
    on_bounds = scores and not any(score.metric.prediction for score in scores)
    usual = scores[0].inputs if on_bounds else (ACTUAL, PREDICTED)
    return {"n": usual} | {rows_of(s.name): s.inputs for s in scores if s.inputs != usual}


def rows_of(metric: str) -> str:
    return f":rows of {metric}"


def _expands(value: Column, role: str) -> bool:
    return as_expr(value, role).meta.has_multiple_outputs()


def _names(found: Sequence[_Found]) -> tuple[str, ...]:
    return tuple(source.name for source, _ in found)
