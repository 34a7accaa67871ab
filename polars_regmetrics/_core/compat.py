"""Workarounds for the differences between Polars 1 and 2, and all parsing of Polars' text."""

import re
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import polars as pl

POLARS_1 = pl.__version__.startswith("1.")
# How Polars prints a Python function and a plugin.
_CODE = r"(python_udf|pipe_with_dtype|map|fold|reduce)\(|\.(so|pyd|dll|dylib):"

Typed: TypeAlias = Sequence[tuple[pl.Expr, pl.DataType | None]]


def with_types(inputs: list[pl.Expr], build: Callable[[Typed], pl.Expr]) -> pl.Expr:
    """Return the expression that `build` makes from the (expression, dtype) pair of each input.

    Polars 2 calls `build` as it plans the query, once for each column of a list or selector. Polars
    1 does not tell the types, so there `build` gets the selectors themselves, with None.
    """
    if POLARS_1:
        return build([(column, None) for column in inputs])
    return pl.pipe_with_dtype(inputs, build)


def after_type_check(result: pl.Expr, probe: pl.Expr, check: Callable[[Any], None]) -> pl.Expr:
    """Return `result`, in a query that first calls `check` with the dtype of `probe`.

    Polars 2 calls it as it plans the query, and Polars 1 on each batch of rows.
    """

    def check_batch(batch: pl.Series) -> pl.Series:
        check(batch.dtype)
        return pl.repeat(True, len(batch), eager=True)

    def check_plan(typed: Typed) -> pl.Expr:
        check(typed[0][1])
        return pl.lit(True)

    if POLARS_1:
        is_checked = probe.map_batches(check_batch, pl.Boolean, is_elementwise=True).all()
        return pl.when(is_checked).then(result)
    return pl.when(with_types([probe], check_plan)).then(result)


def named_after(result: pl.Expr, column: pl.Expr, suffix: str) -> pl.Expr:
    """Return `result`, renamed to the output name of `column` followed by `suffix`."""
    if POLARS_1:  # a branch that is never taken lends the name of each column of a selector
        return pl.when(False).then(column.is_null().any()).otherwise(result).name.suffix(suffix)
    return result.alias(f"{column.meta.output_name(raise_if_undetermined=False) or ''}{suffix}")


def null_if_zero(value: pl.Expr) -> pl.Expr:
    """Return `value` with every 0 replaced by null."""
    # `replace` mentions the value once, but does not stream on Polars 1.
    return pl.when(value != 0).then(value) if POLARS_1 else value.replace(0.0, None)


def is_surely_row_level(term: pl.Expr) -> bool:
    """Test whether each row's value is known to depend on that row alone; False if unsure.

    Unlike `is_row_level` this accepts any term, and so it is always False on Polars 1.
    """
    try:
        return not POLARS_1 and is_row_level(term)
    except pl.exceptions.ColumnNotFoundError:  # of a Python function it cannot tell without types
        return False


def selects_by_type(selector: pl.Expr) -> bool:
    """Test whether the columns that a selector matches depend on their types."""
    return '"ByDType"' in selector.meta.serialize(format="json")


def can_pack(values: Sequence[pl.Expr]) -> bool:
    """Test whether the expressions can safely be put in one struct, as they always can on Polars 2.

    On Polars 1 a selector would expand inside the struct, and a constant would come out corrupted.
    """
    return not POLARS_1 or all(
        value.meta.root_names() and not value.meta.has_multiple_outputs() for value in values
    )


def is_row_level(term: pl.Expr) -> bool:
    """Test whether each row's value of `term` depends on that row alone.

    On Polars 1 this works only for a term of plain Float64 columns.
    """
    if not POLARS_1:
        return term.meta.is_row_separable()
    # The optimiser moves a slice below an expression only if that is so.
    frame = pl.LazyFrame(schema=dict.fromkeys(term.meta.root_names(), pl.Float64))
    return not frame.with_columns(term.alias(":term")).head(1).explain().startswith("SLICE")


def check_expands(build: Callable[[pl.Expr], pl.Expr], name: str) -> None:
    """Raise a TypeError if `build` treats a selector differently from its columns one by one.

    That happens only on Polars 1, where a selector expands inside a struct or a horizontal function
    such as `max_horizontal`, which would mix the models. `name` is the metric's.
    """
    if not POLARS_1:
        return
    frame = pl.LazyFrame(schema={"a": pl.Float64, "b": pl.Float64})
    both = pl.col("a", "b")
    one_by_one = (named_after(build(pl.col(c)), pl.col(c), "") for c in "ab")
    queries = frame.select(named_after(build(both), both, "")), frame.select(one_by_one)
    if len({query.explain(optimized=False) for query in queries}) > 1:
        raise TypeError(
            f"on Polars 1, {name!r} cannot take a list or a selector, since its formula has a "
            "horizontal function or a struct: call it once for each column, or use `evaluate`"
        )


def deferred(compute: Callable[[], pl.DataFrame], schema: pl.Schema) -> pl.LazyFrame:
    """Return a LazyFrame with this `schema` that calls `compute` for its rows when it is collected.

    It is for a table that cannot be written as one query. `compute` runs queries of its own, so it
    must not hold up the threads that those need. The streaming engine gives each `defer` one of 512
    such threads, and the in-memory engine blocks its workers in `map_batches`. A `defer` inside a
    `map_batches` does neither.
    """

    def compute_table(_: pl.DataFrame) -> pl.DataFrame:
        """Return the result of `compute`, run inside `pl.defer`, or raise its original error."""
        errors: list[Exception] = []

        def compute_or_record_error() -> pl.DataFrame:
            try:
                return compute()
            except Exception as error:  # on Polars 1, `defer` would hide its type
                errors.append(error)
                return pl.DataFrame(schema=schema)

        result = pl.defer(compute_or_record_error, schema=schema).collect(engine="in-memory")
        if errors:
            raise errors.pop()
        return result

    return pl.LazyFrame(schema=schema).map_batches(
        compute_table, predicate_pushdown=False, projection_pushdown=False, slice_pushdown=False
    )


def erf(value: pl.Expr, metric: str) -> pl.Expr:
    """Return the Gauss error function of `value`. On Polars 1, raise an error naming `metric`."""
    if not hasattr(value, "erf"):
        raise NotImplementedError(f"`{metric}` needs Polars 2, as Polars 1 has no error function")
    return value.erf()


def holds_code(expr: pl.Expr) -> bool:
    """Test whether an expression calls a Python function or a plugin."""
    return bool(re.search(_CODE, _without_strings(expr)))


def holds_series(expr: pl.Expr) -> bool:
    """Test whether an expression has a Series as a literal."""
    return bool(re.search(r"\bSeries\b", _without_strings(expr)))


def _without_strings(expr: pl.Expr) -> str:
    return re.sub(r'"[^"]*"', "", str(expr))


def formula_text(expr: pl.Expr) -> str | None:
    """Return an expression as readable text, such as `a + 1`, or None if it ends in an alias."""
    text = str(expr)
    if text.endswith(f'.alias("{expr.meta.output_name(raise_if_undetermined=False)}")'):
        return None
    text = re.sub(r'col\("(.*?)"\)|dyn \w+: ', r"\1", text)
    text = re.sub(r"(?<!\w)\(([\w.]+)\)", r"\1", text.replace("([", "(").replace("])", ")"))
    return text[1:-1] if text.startswith("[") and text.endswith("]") else text
