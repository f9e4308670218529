"""Names, expressions and selectors, resolved against a frame's schema and given fixed names."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias, TypeVar, cast

import polars as pl
import polars.selectors as cs

from polars_clfeval._errors import DataError, suggestion

Frame: TypeAlias = pl.DataFrame | pl.LazyFrame
FrameT = TypeVar("FrameT", pl.DataFrame, pl.LazyFrame)
IntoColumn: TypeAlias = str | pl.Expr
IntoColumns: TypeAlias = IntoColumn | Sequence[IntoColumn]

COUNT_COLUMN = "clf_count"
# What rows add up to: their number, their `count`, and their weight times their count.
ROWS, COUNT, WEIGHT = "rows", "total count", "total weight"
IS_COMPLETE = "is complete"
# For a Python step in a plan: a later filter must change neither its numbers nor its checks.
NO_PUSHDOWNS: dict[str, Any] = dict.fromkeys(
    ["predicate_pushdown", "projection_pushdown", "slice_pushdown"], False
)


class Misfit(NamedTuple):
    """A column of the values that had no place in another's dtype, and what to say of one."""

    column: "Column"
    message: Callable[[Any], str]


@dataclass(frozen=True, eq=False)
class Column:
    """One input. Plans name it by its `role`, so that users' names cannot collide or be parsed."""

    name: str
    argument: str
    dtype: pl.DataType
    role: str
    # How it is made, and how it is read from then on.
    expr: pl.Expr
    value: pl.Expr
    # Whether the caller's frame holds this very column under `name`.
    is_stored: bool = False
    # Where it was converted: the dtype that it had, and the values that were lost.
    given_dtype: pl.DataType | None = None
    misfit: Misfit | None = None
    # Whether a row holds several labels; and if those are indicators, the label of each.
    is_label_set: ClassVar[bool] = False
    indicated: list[Any] | None = None

    @classmethod
    def made(cls, role: str, dtype: pl.DataType, expr: pl.Expr | None = None) -> "Column":
        """One of our own, which no argument names."""
        return cls(role, role, dtype, role, pl.col(role) if expr is None else expr, pl.col(role))

    def __str__(self) -> str:
        return f"Column {self.name!r} (`{self.argument}`)"

    @property
    def roles(self) -> list[str]:
        """With that of its misfits."""
        return [self.role, self.misfit.column.role] if self.misfit else [self.role]

    def suffixed(self, suffix: str) -> Self:
        """The same under another role."""
        role = self.role + suffix
        misfit = self.misfit and self.misfit._replace(column=self.misfit.column.suffixed(suffix))
        return replace(self, role=role, value=pl.col(role), misfit=misfit)

    def each(self, of_label: Callable[[pl.Expr], pl.Expr]) -> pl.Expr:
        """An expression of a row's label; of several labels, a List of those."""
        return of_label(self.value)

    def any(self, holds: Callable[[pl.Expr], pl.Expr]) -> pl.Expr:
        """Whether a condition holds for any label of a row."""
        return holds(self.value)

    def first(self, of_label: Callable[[pl.Expr], pl.Expr]) -> pl.Expr:
        """An expression of the first of a row's labels for which it is not null."""
        return of_label(self.value)

    @property
    def is_missing(self) -> pl.Expr:
        """Whether a row was given a null or NaN, or one among its values."""
        return self.is_gap & self.misfit.column.value.is_null() if self.misfit else self.is_gap

    @property
    def is_gap(self) -> pl.Expr:
        """Also true of misfits, so the same as `is_missing` once the checks have passed."""
        return has_gap(self.value, self.dtype)


ColumnT = TypeVar("ColumnT", bound=Column)


def has_gap(values: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    if dtype.is_nested():
        gaps = as_list(values, dtype).list.eval(has_gap(pl.element(), element_dtype(dtype)))
        return gaps.list.any().fill_null(True)
    return values.is_nan().fill_null(True) if dtype.is_float() else values.is_null()


def with_suffixes(holder: Any, suffix: str) -> Any:
    """A dataclass with each of its Columns under another role."""
    own = {name: c.suffixed(suffix) for name, c in vars(holder).items() if isinstance(c, Column)}
    return replace(holder, **own)


class Source:
    """The caller's frame. It notes each column that is asked for, and each step that converts one.

    In the expression form, `inline` has each argument's own expression, and steps nest in place.
    Rows that differ in `apart` do not see each other in the caller's expressions.
    """

    def __init__(
        self, frame: Frame, inline: Mapping[str, pl.Expr] = {}, apart: pl.Expr | None = None
    ) -> None:
        self.frame, self._inline, self._apart = frame, inline, apart
        self.schema = frame.collect_schema()
        self.given: list[Column] = []
        self._position = {name: position for position, name in enumerate(self.schema)}
        self._steps: list[pl.Expr] = []
        self._n_roles: Counter[str] = Counter()

    def plan(self) -> pl.LazyFrame:
        """Every column noted so far, under its role."""
        given = {column.role: column.expr for column in self.given}
        if self._apart is not None:
            given |= {c.role: c.expr.over(self._apart) for c in self.given if not c.is_stored}
        return reduce(pl.LazyFrame.with_columns, self._steps, self.frame.lazy().select(**given))

    # Asking for columns

    def one(self, given: Any, argument: str) -> Column:
        columns = self._resolve(given, argument)
        if len(columns) != 1:
            raise DataError(f"`{argument}` must be one column, but {given} gives {len(columns)}.")
        return columns[0]

    def many(self, given: Any, argument: str) -> list[Column]:
        if given is None:
            return []
        each = given if isinstance(given, list | tuple) else [given]
        return [column for one in each for column in self._resolve(one, argument)]

    def keys(self, given: Any, argument: str) -> list[Column]:
        """Columns whose values name groups of rows."""
        return [check_key(column) for column in self.many(given, argument)]

    def note(
        self, name: str, argument: str, dtype: pl.DataType, expr: pl.Expr, is_stored: bool = False
    ) -> Column:
        """`expr` reads the caller's frame."""
        role = self._new_role(argument)
        value = self._inline.get(argument, pl.col(role))
        self.given.append(Column(name, argument, dtype, role, expr, value, is_stored))
        return self.given[-1]

    def _new_role(self, argument: str) -> str:
        self._n_roles[argument] += 1
        role = "given threshold" if argument == "threshold" else argument  # Curves make their own.
        return role if (number := self._n_roles[argument]) == 1 else f"{role} {number}"

    def _stored(self, name: str, argument: str) -> Column:
        if name not in self.schema:
            raise DataError(f"`{argument}`: the frame has no column {name!r}. {self._hint(name)}")
        # By position, since polars reads names such as "*" and "^a$" as patterns.
        return self.note(name, argument, self.schema[name], pl.nth(self._position[name]), True)

    def _hint(self, name: str) -> str:
        for separator in ";\t|":
            if any(separator in known and name in known for known in self.schema):
                return f"If it came from a CSV file, read that with separator={separator!r}."
        return suggestion(name, self.schema)

    def _resolve(self, given: Any, argument: str) -> list[Column]:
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
        if given.meta.is_column_selection():
            if not schema:
                raise DataError(f"`{argument}`: {given} matches no column.")
            # On a tally, a selector picks what it would pick among the rows' own columns.
            names = [name for name in schema if name != COUNT_COLUMN] or schema.names()
            return [self._stored(name, argument) for name in names]
        if len(schema) == 1:
            return [self.note(name, argument, dtype, given) for name, dtype in schema.items()]
        return [
            self.note(name, argument, dtype, pl.struct(given).struct[position])
            for position, (name, dtype) in enumerate(schema.items())
        ]

    # Converting them

    def derived(self, like: Column, dtype: pl.DataType, value: pl.Expr) -> Column:
        """One more column, made of the values of others."""
        role = self._new_role(like.argument)
        value = self._step(role, value)
        return Column(like.name, like.argument, dtype, role, like.expr, value)

    def converted(self, column: ColumnT, dtype: pl.DataType, value: pl.Expr) -> ColumnT:
        """The column with `value` in the place of what it held."""
        given_dtype, value = column.given_dtype or column.dtype, self._step(column.role, value)
        return replace(column, dtype=dtype, value=value, given_dtype=given_dtype)

    def refusing(self, column: ColumnT, misfits: pl.Expr, message: Callable[[Any], str]) -> ColumnT:
        """Before a conversion: the column with the values that it would lose, null elsewhere."""
        return replace(column, misfit=Misfit(self.derived(column, column.dtype, misfits), message))

    def fields(self, column: Column) -> dict[str, Column]:
        """Those of a Struct, by name."""
        found, schema = {}, pl.Schema(cast(pl.Struct, column.dtype).to_schema())
        for i, (name, dtype) in enumerate(schema.items()):
            field = self.derived(column, dtype, column.value.struct[i])
            found[name] = replace(field, name=f"{column.name}.{name}", expr=column.expr.struct[i])
        return found

    def _step(self, role: str, value: pl.Expr) -> pl.Expr:
        if self._inline:
            return value
        self._steps.append(value.alias(role))
        return pl.col(role)


def is_several(given: Any) -> bool:
    """Whether an argument is written as several columns, even if it comes to one."""
    if isinstance(given, pl.Expr):
        return cs.is_selector(given) or given.meta.has_multiple_outputs()
    return isinstance(given, list | tuple)


def follows_the_frame(given: Any, frame: Frame) -> bool:
    """Whether the first of an argument's columns is so only by its place in the frame."""
    first = given[0] if isinstance(given, list | tuple) else given
    if not (isinstance(first, pl.Expr) and is_several(first)):
        return False
    reversed_frame = pl.LazyFrame(schema=[*frame.collect_schema().items()][::-1])
    ours, theirs = (Source(each).many(first, "score")[0] for each in (frame, reversed_frame))
    return ours.name != theirs.name


def is_text(dtype: pl.DataType) -> bool:
    return isinstance(dtype, pl.String | pl.Categorical | pl.Enum)


def model_names(keys: Iterable[pl.Series]) -> list[str]:
    """Of models in rows, from their values in the columns of `model`."""
    return [" · ".join(map(str, values)) for values in zip(*keys, strict=True)]


def check_key(column: Column) -> Column:
    if column.dtype.is_nested() or column.dtype == pl.Object:
        raise DataError(f"{column} is {column.dtype}, but groups need plain values.")
    return column


def element_dtype(dtype: pl.DataType) -> pl.DataType:
    return dtype.inner if isinstance(dtype, pl.List | pl.Array) else dtype  # type: ignore[return-value]


def as_list(values: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    return values.arr.to_list() if isinstance(dtype, pl.Array) else values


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
