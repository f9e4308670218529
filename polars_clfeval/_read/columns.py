"""Names, expressions and selectors, resolved against a frame's schema and checked for dtype."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, TypeAlias, TypeVar

import polars as pl
import polars.selectors as cs

from polars_clfeval._errors import DataError, suggestion, warn
from polars_clfeval._numbers import Array

Frame: TypeAlias = pl.DataFrame | pl.LazyFrame
FrameT = TypeVar("FrameT", pl.DataFrame, pl.LazyFrame)
IntoColumn: TypeAlias = str | pl.Expr
IntoColumns: TypeAlias = IntoColumn | Sequence[IntoColumn]

COUNT_COLUMN = "clf_count"
# For a Python step in a plan: a later filter must change neither its numbers nor its checks.
NO_PUSHDOWNS: dict[str, Any] = dict.fromkeys(
    ["predicate_pushdown", "projection_pushdown", "slice_pushdown"], False
)


@dataclass(frozen=True, eq=False)
class Column:
    """One input. Plans name it by its `role`, so that users' names cannot collide or be parsed."""

    name: str
    argument: str
    dtype: pl.DataType
    # How to get it from the caller's frame, and how to read it from then on.
    expr: pl.Expr
    role: str
    value: pl.Expr
    # Whether the frame holds this very column under `name`.
    is_stored: bool = False
    # Where only some rows need a sound value, as those that a model answered do: which.
    needed_where: pl.Expr | None = None

    def __str__(self) -> str:
        return f"Column {self.name!r} (`{self.argument}`)"

    def each(self, of_label: Callable[["Column"], pl.Expr]) -> pl.Expr:
        """An expression of a row's label; of several labels, a List of those."""
        return of_label(self)

    def any(self, holds: Callable[["Column"], pl.Expr]) -> pl.Expr:
        """Whether a condition holds for any label of a row."""
        return holds(self)

    @property
    def as_stored(self) -> "Column":
        """With the dtype of the whole column, where `dtype` is that of one label in it."""
        return self

    @property
    def is_missing(self) -> pl.Expr:
        """Whether a row that needs a value has a null or NaN, or one among its values."""
        stored = self.as_stored

        def is_gap(values: pl.Expr) -> pl.Expr:
            is_float = element_dtype(stored.dtype).is_float()
            return values.is_nan().fill_null(True) if is_float else values.is_null()

        if not stored.dtype.is_nested():
            return self.where_needed(is_gap(self.value))
        has_gap = as_list(stored).list.eval(is_gap(pl.element())).list.any().fill_null(True)
        return self.where_needed(has_gap)

    def where_needed(self, is_fault: pl.Expr) -> pl.Expr:
        return is_fault if self.needed_where is None else is_fault & self.needed_where


class Source:
    """A frame's columns. In the expression form they are read from the Struct `packed`."""

    def __init__(self, frame: Frame, packed: pl.Expr | None = None) -> None:
        self.frame, self._packed = frame, packed
        self.schema = frame.collect_schema()
        self._position = {name: position for position, name in enumerate(self.schema)}
        self._n_derived: Counter[str] = Counter()
        self.warned: set[str] = set()
        # Whether `frame` is no longer the caller's, but holds the columns under their roles.
        self.is_selected = False

    def warn_once(self, kind: str, messages: Iterable[str]) -> None:
        """Warn with the first message, unless the call has warned of this kind before."""
        if kind in self.warned:
            return
        for message in islice(messages, 1):
            warn(message)
            self.warned.add(kind)

    def derive(self, name: str, argument: str, dtype: pl.DataType, expr: pl.Expr) -> Column:
        self._n_derived[argument] += 1
        number = self._n_derived[argument]
        role = "given threshold" if argument == "threshold" else argument  # Curves make their own.
        role = role if number == 1 else f"{role} {number}"
        value = pl.col(role) if self._packed is None else self._packed.struct.field(argument)
        return Column(name, argument, dtype, expr, role, value)

    def select(self, columns: Sequence[Column]) -> Frame:
        """The columns under their roles."""
        frame, columns = self.frame, list({column.role: column for column in columns}.values())
        if self.is_selected:
            held = frame.collect_schema()
            return frame.select(c.role if c.role in held else c.expr.alias(c.role) for c in columns)
        if isinstance(frame, pl.DataFrame) and all(column.is_stored for column in columns):
            # A tenth of the cost of a query.
            return pl.DataFrame([frame.get_column(c.name).alias(c.role) for c in columns])
        try:
            return frame.select(column.expr.alias(column.role) for column in columns)
        except pl.exceptions.ShapeError as error:
            raise DataError(f"Each expression must give one value per row: {error}") from None

    def holding(self, selected: Frame) -> "Source":
        """The same call's source, once its columns have been selected into this frame."""
        source = copy(self)
        source.frame, source.is_selected = selected, True
        return source

    def lazily(self) -> "Source":
        """The same call's source, from which `select` makes a plan."""
        source = copy(self)
        source.frame = self.frame.lazy()
        return source

    def one(self, given: Any, argument: str) -> Column:
        columns = self._resolve(given, argument)
        if len(columns) != 1:
            raise DataError(f"`{argument}` must be one column, but {given} gives {len(columns)}.")
        return columns[0]

    def optional(self, given: Any, argument: str) -> Column | None:
        return None if given is None else self.one(given, argument)

    def many(self, given: Any, argument: str) -> list[Column]:
        if given is None:
            return []
        each = given if isinstance(given, list | tuple) else [given]
        return [column for one in each for column in self._resolve(one, argument)]

    def keys(self, given: Any, argument: str) -> list[Column]:
        """Columns whose values name groups of rows."""
        return [check_key(column) for column in self.many(given, argument)]

    def _stored(self, name: str, argument: str) -> Column:
        if name not in self.schema:
            raise DataError(f"`{argument}`: the frame has no column {name!r}. {self._hint(name)}")
        # By position, since polars reads names such as "*" and "^a$" as patterns.
        column = self.derive(name, argument, self.schema[name], pl.nth(self._position[name]))
        return replace(column, is_stored=True)

    def _hint(self, name: str) -> str:
        for separator in ";\t|":
            if any(separator in known and name in known for known in self.schema):
                return f"If it came from a CSV file, read that with separator={separator!r}."
        return suggestion(name, self.schema)

    def _resolve(self, given: Any, argument: str) -> list[Column]:
        if isinstance(given, Column):
            return [given]
        if isinstance(given, str):
            return [self._stored(given, argument)]
        if not isinstance(given, pl.Expr):
            raise DataError(
                f"`{argument}` takes a column's name or an expression, not {type(given).__name__}. "
                "Values that are not in the frame can be added with `with_columns`."
            )
        try:
            schema = self.frame.lazy().select(given).collect_schema()
        except pl.exceptions.PolarsError as error:
            if isinstance(error, pl.exceptions.ColumnNotFoundError):
                for name in given.meta.root_names():
                    self._stored(name, argument)
            cause = str(error).splitlines()[0]
            raise DataError(f"`{argument}`: {given} cannot be computed: {cause}") from None
        if pl.Unknown in map(type, schema.dtypes()):  # Older polars leaves some for the values.
            schema = pl.DataFrame(schema=self.schema).select(given).schema
        if given.meta.is_column_selection():
            if not schema:
                raise DataError(f"`{argument}`: {given} matches no column.")
            # On a tally, a selector picks what it would pick among the rows' own columns.
            names = [name for name in schema if name != COUNT_COLUMN] or schema.names()
            return [self._stored(name, argument) for name in names]
        if len(schema) == 1:
            return [self.derive(name, argument, dtype, given) for name, dtype in schema.items()]
        return [
            self.derive(name, argument, dtype, pl.struct(given).struct[position])
            for position, (name, dtype) in enumerate(schema.items())
        ]


def is_several(given: Any) -> bool:
    """Whether an argument is written as several columns, even if it comes to one."""
    if isinstance(given, pl.Expr):
        return cs.is_selector(given) or given.meta.has_multiple_outputs()
    return isinstance(given, list | tuple)


def is_text(dtype: pl.DataType) -> bool:
    return isinstance(dtype, pl.String | pl.Categorical | pl.Enum)


def as_list(column: Column) -> pl.Expr:
    return column.value.arr.to_list() if isinstance(column.dtype, pl.Array) else column.value


def flattened(values: pl.Series) -> pl.Series:
    """The elements of a List or Array without nulls. `explode` warns on some polars versions."""
    if isinstance(values.dtype, pl.List):
        # polars 1.35 reshapes all that lies behind a sliced List, so that one needs a copy.
        flat, size = values.reshape((-1,)), values.list.len().cast(pl.Int64).sum()
        return (
            flat
            if len(flat) == size
            else values.gather(pl.int_range(len(values), eager=True)).reshape((-1,))
        )
    return values.reshape((-1,))


def check_key(column: Column) -> Column:
    if column.dtype.is_nested() or column.dtype == pl.Object:
        raise DataError(f"{column} is {column.dtype}, but groups need plain values.")
    return column


def element_dtype(dtype: pl.DataType) -> pl.DataType:
    return dtype.inner if isinstance(dtype, pl.List | pl.Array) else dtype  # type: ignore[return-value]


def float_width(dtype: pl.DataType) -> pl.DataType:
    """Floats keep their width, so that a threshold can be compared in it."""
    return element_dtype(dtype) if element_dtype(dtype).is_float() else pl.Float64()


_READ_VECTORS = r"read it with .str.extract_all(r'[^\[\](),\s]+').cast(pl.List(pl.Float64))"
_CAUSES_OF_TEXT = (
    (r"^\s*\[*\{", "labelled scores saved as text; keep them in Parquet, or use .str.json_decode"),
    (r"^\s*[\[(].*\d", f"a vector saved as text; {_READ_VECTORS}"),
    (r"%", "a percent sign; strip it with .str.strip_chars(' %') and cast"),
    (r"\d,\d", "a decimal comma; read the file with decimal_comma=True"),
    (r"\d", "stray characters; remove them and cast"),
    (r"", "a missing value written as text; name it in the reader's `null_values`"),
)


def check_number_dtype(column: Column, frame: Frame) -> Column:
    dtype = column.dtype
    if dtype.is_numeric() or dtype in (pl.Boolean, pl.Null):
        return column
    cause = _why_text(column, frame) if is_text(dtype) else ""
    raise DataError(f"{column} is {dtype.base_type()}, but must hold numbers. {cause}".strip())


def _why_text(column: Column, frame: Frame) -> str:
    if isinstance(frame, pl.LazyFrame):
        return (
            'The usual causes are a decimal comma, a percent sign or "NA"; see the reader\'s '
            "`decimal_comma` and `null_values`, or cast the column. If it is a vector saved as "
            f"text, {_READ_VECTORS}."
        )
    text = frame.select(column.expr.cast(pl.String)).to_series().drop_nulls()
    odd = text.filter(text.str.strip_chars().cast(pl.Float64, strict=False).is_null())
    for pattern, cause in _CAUSES_OF_TEXT:
        if len(examples := odd.filter(odd.str.contains(pattern))):
            return f"It has {examples[0]!r}, which suggests {cause}."
    return "Its text reads as numbers, so convert it with .str.strip_chars().cast(pl.Float64)."


def to_floats(values: pl.Series) -> Array:
    """A column's numbers in their own float width, those of a nested one end to end."""
    width = float_width(values.dtype)
    floats = (flattened(values) if values.dtype.is_nested() else values).cast(width).to_numpy()
    return floats if len(floats) else floats.copy()  # NumPy can crash on polars' empty buffers.
