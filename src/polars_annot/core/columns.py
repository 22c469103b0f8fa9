"""Column arguments: names or expressions in, checked column names out."""

import difflib
from collections.abc import Iterable, Sequence

import polars as pl

from polars_annot.core.bridge import Frame, schema_of
from polars_annot.core.errors import ArgumentError
from polars_annot.core.record import WEIGHT

Column = str | pl.Expr
type Columns = Column | Sequence[Column]


class Table[Frame: (pl.DataFrame, pl.LazyFrame)]:
    """A frame and its schema, to which expression arguments are added as columns.

    A record can then name every column that a design used, and never has to store code.
    """

    def __init__(self, frame: Frame) -> None:
        self.frame: Frame = frame
        self.schema = schema_of(frame)

    def names(self, argument: str, value: Columns | None, *, numeric: bool = False) -> list[str]:
        """Return the columns that `value` stands for, adding those that it computes."""
        if value is None:
            return []
        items = [value] if isinstance(value, str | pl.Expr) else value
        if not isinstance(items, Sequence):
            raise ArgumentError(
                f"`{argument}` takes a column name or an expression, got {type(value).__name__}. "
                "Add the values to the frame with `with_columns` and pass that column's name."
            )
        names = [name for item in items for name in self._resolve(argument, item)]
        for name in names if numeric else ():
            if not is_number(self.schema[name]):
                raise ArgumentError(
                    f"`{argument}` must be numeric or Boolean, but column {name!r} is "
                    f"{self.schema[name]}. Cast it or pass an expression."
                )
        return list(dict.fromkeys(names))

    def name(self, argument: str, value: Column, *, numeric: bool = False) -> str:
        """Return the one column that `value` stands for."""
        names = self.names(argument, value, numeric=numeric)
        if len(names) != 1:
            raise ArgumentError(f"`{argument}` must be one column, got {len(names)}: {names}.")
        return names[0]

    def optional(self, argument: str, value: Column | None, *, numeric: bool = False) -> str | None:
        """Like `name`, for an argument that may be None."""
        return None if value is None else self.name(argument, value, numeric=numeric)

    def reserve(self, verb: str, names: Iterable[str]) -> None:
        """Refuse to go on if the frame already has a column that `verb` would write."""
        taken = [name for name in names if name in self.schema]
        if taken:
            raise ArgumentError(
                f"`{verb}` adds the columns {taken}, which the frame already has. "
                "Rename or drop them first."
            )

    def _resolve(self, argument: str, item: Column) -> list[str]:
        if isinstance(item, str):
            if item not in self.schema:
                close = difflib.get_close_matches(item, self.schema.names(), n=1)
                hint = f"Did you mean {close[0]!r}?" if close else f"It has {self.schema.names()}."
                raise ArgumentError(f"`{argument}`: the frame has no column {item!r}. {hint}")
            return [item]
        if not isinstance(item, pl.Expr):
            raise ArgumentError(f"`{argument}` takes column names or expressions, got {item!r}.")
        try:
            outputs = self.frame.lazy().select(item).collect_schema().names()
        except pl.exceptions.PolarsError as error:
            cause = str(error).splitlines()[0]
            raise ArgumentError(f"`{argument}` does not fit the frame: {cause}") from error
        if item.meta.is_column_selection():
            return outputs
        if len(outputs) > 1:
            names = [self._free(f"annot_{argument}_{output}") for output in outputs]
            self._add(item.name.map(dict(zip(outputs, names, strict=True)).__getitem__))
            return names
        aliased = outputs[0] not in self.schema and outputs[0] != "literal"
        name = outputs[0] if aliased else self._free(f"annot_{argument}")
        self._add(item.alias(name))
        return [name]

    def _free(self, name: str) -> str:
        while name in self.schema or name == WEIGHT:
            name += "_"
        return name

    def _add(self, expression: pl.Expr) -> None:
        self.frame = self.frame.with_columns(expression)
        self.schema = self.frame.collect_schema()


def is_number(dtype: pl.DataType) -> bool:
    """Whether the column can be read as floats."""
    return dtype.is_numeric() or dtype == pl.Boolean


def real(name: str) -> pl.Expr:
    """The column as Float64."""
    return pl.col(name).cast(pl.Float64)


def clamp(value: pl.Expr, low: pl.Expr | float, high: pl.Expr | float) -> pl.Expr:
    """`clip` for floats that are never null or NaN, in a third of its time."""
    return pl.min_horizontal(pl.max_horizontal(value, low), high)


def reduce(plan: pl.LazyFrame, by: Sequence[str], *aggregates: pl.Expr) -> pl.DataFrame:
    """Collect `aggregates`, one row a group in sorted order, or one row in all without `by`."""
    if not by:
        return plan.select(aggregates).collect()
    return plan.group_by(by).agg(aggregates).collect().pipe(sort_groups, by)


def sort_groups(table: pl.DataFrame, by: Sequence[str]) -> pl.DataFrame:
    """Sort by the group columns, with the null group last."""
    return table.sort(by, nulls_last=True, maintain_order=True) if by else table
