"""Resolves column arguments against a frame's schema, and collects the columns of a request."""

from collections.abc import Sequence
from difflib import get_close_matches
from typing import NamedTuple

import polars as pl

from .._core.compat import formula_text
from .._core.inputs import Column, Shape, as_expr, as_floats, as_list, is_number
from .._results.layout import EACH_TARGET, TARGET
from .frames import InputFrame
from .request import Source, unpivoted

_TARGET = ":target"
STEP_COUNTS = ("lag", "horizon")  # the arguments that are numbers by default


class ResolvedColumn(NamedTuple):
    """One column that an argument matched: its name and type, and the expression that reads it."""

    source: Source
    column: pl.Expr


class ArgumentReader:
    """A resolver of column arguments against a frame, which collects the columns to keep.

    The `find` methods resolve an argument, `keep` records a column under a private name, and
    `narrow` selects the recorded columns. A `role` is the argument's name, for error messages.
    """

    def __init__(self, frame: InputFrame, row_filter: pl.Expr | None = None) -> None:
        self.frame = frame
        self.inputs = as_list(row_filter)  # the expressions that read the frame
        self.computed: list[pl.Expr] = []
        self._row_filter = row_filter
        self.columns: dict[str, pl.Expr] = {}
        self.sources: dict[str, Source] = {}
        self.numeric_labels: set[str] = set()
        self.targets: tuple[str, ...] = ()
        self._by_target: dict[str, list[pl.Expr]] = {}

    def find(self, role: str, value: Column) -> list[ResolvedColumn]:
        """Return every column that an argument's names, patterns or expressions match, in order."""
        return [column for item in as_list(value) for column in self._resolve_item(role, item)]

    def find_keys(self, role: str, value: Column) -> list[ResolvedColumn]:
        """Return every column that a grouping argument matches, in order.

        Unlike in `find`, with several targets "target" means the column of each row's target name.
        """
        target = ResolvedColumn(Source(TARGET, pl.String(), TARGET), pl.col(_TARGET))
        return [
            column
            for item in as_list(value)
            for column in (
                [target] if self.targets and is_target(item) else self._resolve_item(role, item)
            )
        ]

    def find_one(self, role: str, value: Column) -> ResolvedColumn:
        """Return the one column that an argument matches. Raise ValueError for none or several."""
        matches = self.find(role, [value] if value is None else value)
        if len(matches) != 1:
            raise ValueError(
                f"`{role}` must be one column, but it matches {list(names_of(matches))}"
            )
        return matches[0]

    def keep(self, name: str, resolved: ResolvedColumn, shape: Shape | None = None) -> str:
        """Record a column for the request under the private `name`, and return that name.

        If a `shape` is given, the column is cast to floats of that shape.
        """
        source, column = resolved
        if shape is not None:
            column = as_floats(column, source.dtype, source.name, shape)
            self.numeric_labels.add(source.label)
        self.columns[name] = column
        self.sources[name] = source
        return name

    def filtered(self, rows: pl.LazyFrame) -> pl.LazyFrame:
        """Return the frame's rows that pass any `row_filter`."""
        return rows if self._row_filter is None else rows.filter(self._row_filter)

    def narrow(self, rows: pl.LazyFrame) -> pl.LazyFrame:
        """Return the frame's rows with just the columns recorded by `keep`, under private names.

        With several targets, each row of the frame appears once for each target.
        """
        rows = self.filtered(rows).with_columns(self.computed)
        if self.targets:
            columns_read = {
                name for column in self.columns.values() for name in column.meta.root_names()
            }
            shared = sorted(columns_read - self._by_target.keys())
            columns_by_target = [
                {name: columns[i] for name, columns in self._by_target.items()}
                for i in range(len(self.targets))
            ]
            rows = unpivoted(rows, shared, columns_by_target)
        return rows.select(**self.columns)

    def stack_targets(self, actuals: Sequence[ResolvedColumn]) -> ResolvedColumn:
        """Record `actuals` as the targets, and return the one column that holds them stacked.

        From then on, `narrow` repeats each row once for each target. Raise ValueError if two
        targets have the same name.
        """
        self.targets = names_of(actuals)
        if len(set(self.targets)) < len(actuals):
            raise ValueError(f"two targets have the same name in {list(self.targets)}")
        self._by_target[_TARGET] = [pl.lit(name) for name in self.targets]
        return self._stack_columns(EACH_TARGET, actuals)

    def _stack_columns(self, name: str, columns: Sequence[ResolvedColumn]) -> ResolvedColumn:
        """Record one column for each target, and return the float column that stacks them."""
        shape: Shape = "samples" if columns[0].source.dtype.is_nested() else "number"
        private_name = f"{_TARGET} {name}"
        self._by_target[private_name] = [as_floats(c, s.dtype, s.name, shape) for s, c in columns]
        dtype = pl.List(pl.Float64) if shape == "samples" else pl.Float64()
        return ResolvedColumn(Source(name, dtype, name), pl.col(private_name))

    def _resolve_item(self, role: str, item: Column) -> list[ResolvedColumn]:
        """Return the columns that one name, pattern, number or expression matches.

        A name that contains "{target}" gives one column, stacked over the targets. Anything but a
        plain name is added to `self.computed`. An unknown name raises ColumnNotFoundError.
        """
        if self.targets and isinstance(item, str) and EACH_TARGET in item:
            per_target = [
                self.find_one(role, item.replace(EACH_TARGET, name)) for name in self.targets
            ]
            return [self._stack_columns(item, per_target)]
        if isinstance(item, str) and item in self.frame and not item.startswith("^"):
            # A plain name needs no schema query, which saves time when there are many models.
            self.inputs.append(pl.col(item))
            return [ResolvedColumn(Source(item, self.frame.dtype(item), item), pl.col(item))]
        if (
            isinstance(item, str)
            and item not in self.frame
            and not pl.col(item).meta.has_multiple_outputs()
        ):
            raise pl.exceptions.ColumnNotFoundError(
                _missing_column_message(role, item, self.frame.names)
            )
        if isinstance(item, int) and item in self.frame.integer_labels and role not in STEP_COUNTS:
            raise TypeError(
                f"`{role}` is {item}, which is also a column's label: write '{item}' for that "
                f"column, or `pl.lit({item})` for the number"
            )
        prefix = f":argument {len(self.computed)}:"
        self.inputs.append(as_expr(item, role))
        self.computed.append(self.inputs[-1].name.prefix(prefix))
        schema = self.frame.outline(self.inputs[-1:]).select(self.computed[-1]).collect_schema()
        names = {private: private.removeprefix(prefix) for private in schema}
        return [
            ResolvedColumn(
                Source(name, schema[private], _formula_label(item) or name), pl.col(private)
            )
            for private, name in names.items()
        ]


def _missing_column_message(role: str, name: str, columns: Sequence[str]) -> str:
    """Return the error message for a `name` that is not among the `columns`, with a hint."""
    parts = [part.strip() for part in name.split(",")]
    if set(parts) <= set(columns):
        hint = f"several go in a list, as in {parts}"
    elif nearest := get_close_matches(name, columns, 1):
        hint = f"did you mean {nearest[0]!r}?"
    else:
        more = " and more" if len(columns) > 20 else ""
        hint = f"the columns are {list(columns[:20])}{more}"
    return f"unable to find column {name!r} for `{role}`: {hint}"


def _formula_label(item: Column) -> str | None:
    """Return the text of a number or computed expression, to show as its label.

    Return None for anything else, such as a name, a plain column or a selector. Polars names a
    computed column after its first input, which would mislead.
    """
    if is_number(item):
        return str(item)
    if not isinstance(item, pl.Expr) or item.meta.has_multiple_outputs() or item.meta.is_column():
        return None
    return formula_text(item)


def is_target(item: Column) -> bool:
    """Test whether an argument is the string "target", which names the key of several targets."""
    return isinstance(item, str) and item == TARGET


def target_first(by: Column) -> list[Column]:
    """Return the `by` keys as a list with "target" first and once, as targets are never pooled."""
    return [TARGET, *(key for key in as_list(by) if not is_target(key))]


def names_of(columns: Sequence[ResolvedColumn]) -> tuple[str, ...]:
    """Return the user's name of each of the resolved columns, in order."""
    return tuple(source.name for source, _ in columns)
