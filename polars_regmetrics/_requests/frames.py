"""The door for frames: those of Polars, pandas, Arrow and DuckDB all become lazy Polars frames.

Of another library's frame, only the columns that a call reads are converted.
"""

from __future__ import annotations

import sys
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from copy import copy
from itertools import chain
from operator import attrgetter
from typing import Any, Protocol, TypeAlias

import polars as pl

from .._core.compat import selects_by_type
from .._core.inputs import selections_in
from .._queries.batches import batches
from .._queries.partitions import concat_via_disk
from .request import Origin


class _PandasLike(Protocol):
    @property
    def iloc(self) -> Any: ...


class _ArrowLike(Protocol):
    def to_batches(self) -> Any: ...


class _DuckDBLike(Protocol):
    def pl(self) -> Any: ...


# Described by a member of each, since their libraries need not be installed.
ForeignFrame: TypeAlias = _PandasLike | _ArrowLike | _DuckDBLike
_Schema: TypeAlias = dict[str, pl.DataType]


def open_frame(frame: AnyFrame, role: str = "frame") -> InputFrame:
    """Return a user's frame as an `InputFrame`. Raise TypeError, naming `role`, if it is none."""
    if isinstance(frame, InputFrame):
        return frame
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return _Polars(frame)
    for module, name, kind, columns in _OTHER_KINDS:
        if isinstance(frame, getattr(sys.modules.get(module), name, ())):
            return kind(frame, attrgetter(columns)(frame))
    raise TypeError(
        f"`{role}` must be a Polars DataFrame or LazyFrame, a pandas frame, an Arrow table or "
        f"dataset, or a DuckDB relation, not {type(frame).__name__}; make one with "
        "`pl.DataFrame`, `pl.concat` or, from files, `pl.scan_csv`"
    )


class InputFrame(ABC):
    """A user's frame, from which expressions are evaluated."""

    names: Sequence[str]
    integer_labels: Collection[int] = ()  # as pandas may have
    is_lazy = False  # whether the user expects a LazyFrame back

    @abstractmethod
    def __contains__(self, name: str) -> bool: ...

    @abstractmethod
    def dtype(self, name: str) -> pl.DataType:
        """Return the Polars type of a column."""

    @abstractmethod
    def outline(self, expressions: Sequence[pl.Expr]) -> pl.LazyFrame:
        """Return a frame on which these expressions get their true types. It may have no rows."""

    @abstractmethod
    def read(self, expressions: Sequence[pl.Expr]) -> tuple[pl.LazyFrame, Origin]:
        """Return the rows, with the columns that these expressions read, and their `Origin`."""

    def unreadable(self) -> list[str]:
        """Return the names of the columns that cannot be converted to Polars."""
        return []

    def lazy(self) -> Any:
        """Return a copy that tables take for a LazyFrame."""
        lazy = copy(self)
        lazy.is_lazy = True
        return lazy


AnyFrame: TypeAlias = pl.DataFrame | pl.LazyFrame | ForeignFrame | InputFrame


class _Polars(InputFrame):
    def __init__(self, frame: pl.DataFrame | pl.LazyFrame) -> None:
        self._rows = frame.lazy()
        self._schema = self._rows.collect_schema()
        self._origin = _in_memory(frame) if isinstance(frame, pl.DataFrame) else Origin()
        self.names = self._schema.names()
        self.is_lazy = isinstance(frame, pl.LazyFrame)

    def __contains__(self, name: str) -> bool:
        return name in self._schema

    def dtype(self, name: str) -> pl.DataType:
        return self._schema[name]

    def outline(self, expressions: Sequence[pl.Expr]) -> pl.LazyFrame:
        return self._rows

    def read(self, expressions: Sequence[pl.Expr]) -> tuple[pl.LazyFrame, Origin]:
        return self._rows, self._origin


class _Foreign(InputFrame):
    """Another library's frame. A subclass has that library's call to convert some columns."""

    def __init__(self, frame: Any, names: Sequence[Any]) -> None:
        self._frame = frame
        self.names = [*map(str, names)]
        self.integer_labels = {name for name in names if isinstance(name, int)}
        self._counts = Counter(self.names)
        self._columns: dict[str, pl.Series] = {}

    @abstractmethod
    def _convert(self, position: int) -> pl.DataFrame:
        """Return one column: with all its rows if they are in memory, and else with none."""

    def _rows(self, names: Sequence[str]) -> tuple[pl.LazyFrame, Origin]:
        rows = pl.DataFrame([*map(self._column, names)])
        return rows.lazy(), _in_memory(rows)

    def __contains__(self, name: str) -> bool:
        return name in self._counts

    def dtype(self, name: str) -> pl.DataType:
        return self._column(name).dtype

    def outline(self, expressions: Sequence[pl.Expr]) -> pl.LazyFrame:
        used, all_columns = self._columns_read(expressions)
        return pl.LazyFrame(schema=all_columns | used)

    def read(self, expressions: Sequence[pl.Expr]) -> tuple[pl.LazyFrame, Origin]:
        used, all_columns = self._columns_read(expressions)
        rows, origin = self._rows(list(used))
        if not all_columns:
            return rows, origin
        # The others stay as nulls, so that a selector picks the same columns again.
        nulls = [pl.lit(None, t).alias(n) for n, t in all_columns.items() if n not in used]
        return rows.with_columns(nulls).select(pl.selectors.by_name(all_columns)), origin

    def unreadable(self) -> list[str]:
        names = []
        for name in self._counts:
            try:
                self._column(name)
            except TypeError:
                names.append(name)
        return names

    def _columns_read(self, expressions: Sequence[pl.Expr]) -> tuple[_Schema, _Schema]:
        """Return the columns that expressions read, and all columns as any selectors saw them.

        A column whose type no selector asks for is seen as Null, since it may have no Polars type.
        """
        used = {name for expression in expressions for name in expression.meta.root_names()}
        selections = (s for expression in expressions for s in selections_in(expression))
        seen: _Schema = {}
        if selectors := [s for s in selections if not s.meta.is_column()]:
            seen = dict.fromkeys(self.names, pl.Null())
            if any(map(selects_by_type, selectors)):
                seen |= {name: self.dtype(name) for name in seen.keys() - self.unreadable()}
            for selector in selectors:
                used.update(pl.LazyFrame(schema=seen).select(selector).collect_schema())
        return {name: self.dtype(name) for name in self._counts if name in used}, seen

    def _column(self, name: str) -> pl.Series:
        if (count := self._counts[name]) > 1:
            raise TypeError(f"the frame has {count} columns named {name!r}: rename all but one")
        if name not in self._columns:
            try:
                self._columns[name] = self._convert(self.names.index(name)).to_series().alias(name)
            except (Exception, pl.exceptions.PanicException) as error:
                raise TypeError(f"column {name!r} cannot be converted to Polars: {error}") from None
        return self._columns[name]


class _Streamed(_Foreign):
    """A frame that may not fit in memory. It is read once, in batches, into temporary files.

    A DuckDB connection serves one scan at a time, and one query of Polars may open several.
    """

    @abstractmethod
    def _batches(self, names: Sequence[str]) -> Iterator[pl.DataFrame]:
        """Yield the rows of these columns, under any names."""

    def _rows(self, names: Sequence[str]) -> tuple[pl.LazyFrame, Origin]:
        empty = pl.DataFrame([*map(self._column, names)])
        parts = (pl.DataFrame(dict(zip(names, part, strict=True))) for part in self._batches(names))
        # The files last as long as this frame or the origin, whichever a caller keeps.
        rows, self._scratch = concat_via_disk(chain([next(parts, empty)], parts))
        return rows, Origin(is_repeatable=True, scratch=self._scratch)


class _Pandas(_Foreign):
    def _convert(self, position: int) -> pl.DataFrame:
        column = self._frame.iloc[:, position]
        # Polars would hold periods, and the bins of `pd.cut`, as codes that no reader knows.
        if column.dtype.name.startswith("period"):
            column = column.dt.start_time
        elif column.dtype.name == "category" and column.cat.categories.dtype.kind == "O":
            column = column.cat.rename_categories(str)
        return pl.from_pandas(column.to_frame())


class _ArrowTable(_Foreign):
    def _convert(self, position: int) -> pl.DataFrame:
        return pl.DataFrame(self._frame.select([position]))


class _ArrowDataset(_Streamed):
    def _convert(self, position: int) -> pl.DataFrame:
        return pl.DataFrame(self._frame.head(0, columns=[self.names[position]]))

    def _batches(self, names: Sequence[str]) -> Iterator[pl.DataFrame]:
        # Otherwise Arrow reads on, however many batches are waiting.
        on_demand = {"use_threads": False, "batch_readahead": 0, "fragment_readahead": 0}
        return map(pl.DataFrame, self._frame.to_batches(columns=names, **on_demand))


class _DuckDB(_Streamed):
    def _convert(self, position: int) -> pl.DataFrame:
        return pl.DataFrame(schema=self._scan([position]).collect_schema())

    def _batches(self, names: Sequence[str]) -> Iterator[pl.DataFrame]:
        return batches(self._scan(map(self.names.index, names)), min_rows=0, memory_factor=1)

    def _scan(self, positions: Iterable[int]) -> pl.LazyFrame:
        # A position needs no quoting and, unlike a name, tells "a" from "A". Until a relation is
        # projected, though, its positions count the hidden key of a join.
        columns = ", ".join(f"#{position + 1} AS c{position}" for position in positions)
        return self._frame.project("*").project(columns).pl(lazy=True)  # type: ignore[no-any-return]


# The module and class of each, how it is read, and its attribute that lists the columns.
_OTHER_KINDS = (
    ("pandas", "DataFrame", _Pandas, "columns"),
    ("pyarrow", "Table", _ArrowTable, "schema.names"),
    ("pyarrow", "RecordBatch", _ArrowTable, "schema.names"),
    ("pyarrow.dataset", "Dataset", _ArrowDataset, "schema.names"),
    ("duckdb", "DuckDBPyRelation", _DuckDB, "columns"),
)


def _in_memory(rows: pl.DataFrame) -> Origin:
    return Origin(is_repeatable=True, rows_in_memory=rows.height)
