"""The differences between Polars 1 and 2, and what Polars tells only as text."""

import json
import re
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import polars as pl

POLARS_1 = pl.__version__.startswith("1.")
# How Polars prints a Series, a Python function and a plugin.
_OPAQUE = r"\bSeries\b|(python_udf|pipe_with_dtype|map|fold|reduce)\(|\.(so|pyd|dll|dylib):"

Typed: TypeAlias = Sequence[tuple[pl.Expr, pl.DataType | None]]


def with_types(inputs: list[pl.Expr], build: Callable[[Typed], pl.Expr]) -> pl.Expr:
    """Build an expression from its inputs' types, once for each column of a list or selector.

    Polars 1 does not tell the types. There `build` gets the selectors themselves.
    """
    if POLARS_1:
        return build([(column, None) for column in inputs])
    return pl.pipe_with_dtype(inputs, build)


def named_after(result: pl.Expr, column: pl.Expr, suffix: str) -> pl.Expr:
    if POLARS_1:  # a branch that is never taken lends the name of each column of a selector
        return pl.when(False).then(column.is_null().any()).otherwise(result).name.suffix(suffix)
    return result.alias(f"{column.meta.output_name(raise_if_undetermined=False) or ''}{suffix}")


def null_if_zero(value: pl.Expr) -> pl.Expr:
    # `replace` mentions the value once, but does not stream on Polars 1.
    return pl.when(value != 0).then(value) if POLARS_1 else value.replace(0.0, None)


def is_surely_row_level(term: pl.Expr) -> bool:
    """For any term. Polars 1 can tell only for one of plain Float64 columns, as below."""
    try:
        return not POLARS_1 and is_row_level(term)
    except pl.exceptions.ColumnNotFoundError:  # of a Python function it cannot tell without types
        return False


def can_pack(values: Sequence[pl.Expr]) -> bool:
    """On Polars 1 a selector would expand inside a struct, and constants come out as garbage."""
    return not POLARS_1 or all(
        value.meta.root_names() and not value.meta.has_multiple_outputs() for value in values
    )


def is_row_level(term: pl.Expr) -> bool:
    """Whether each row's value depends on that row alone."""
    if not POLARS_1:
        return term.meta.is_row_separable()
    # The optimiser moves a slice below an expression only if that is so.
    frame = pl.LazyFrame(schema=dict.fromkeys(term.meta.root_names(), pl.Float64))
    return not frame.with_columns(term.alias(":term")).head(1).explain().startswith("SLICE")


def check_expands(build: Callable[[pl.Expr], pl.Expr], name: str) -> None:
    """On Polars 1 a selector expands inside `max_horizontal` and its kin, which mixes models."""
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
    """A table that cannot be written as one query, put off until it is collected.

    `compute` runs queries of its own, so it must not hold up the threads that those need. The
    streaming engine gives each `defer` one of 512 such threads, and the in-memory engine blocks
    its workers in `map_batches`. A `defer` inside a `map_batches` does neither.
    """

    def compute_table(_: pl.DataFrame) -> pl.DataFrame:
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
    if not hasattr(value, "erf"):
        raise NotImplementedError(f"`{metric}` needs Polars 2, as Polars 1 has no error function")
    return value.erf()


def expression_tree(expr: pl.Expr) -> Any:
    """An expression as nested data, with the arguments that its text omits.

    Unlike the text it does not follow `pl.Config`, but it too changes between versions of Polars.
    It is None if the expression holds data or code, which may be large and differ from run to run.
    """
    if re.search(_OPAQUE, str(expr)):
        return None
    return json.loads(expr.meta.serialize(format="json"))


def formula_text(expr: pl.Expr) -> str | None:
    """As a person would write it; None if it has an alias."""
    text = str(expr)
    if text.endswith(f'.alias("{expr.meta.output_name(raise_if_undetermined=False)}")'):
        return None
    text = re.sub(r'col\("(.*?)"\)|dyn \w+: ', r"\1", text)
    text = re.sub(r"(?<!\w)\(([\w.]+)\)", r"\1", text.replace("([", "(").replace("])", ")"))
    return text[1:-1] if text.startswith("[") and text.endswith("]") else text
