"""The tables beside a panel's counts: units and entities."""

import polars as pl

from polars_annot.core.engine import plan_of
from polars_annot.core.errors import AnnotError, ArgumentError, DataError
from polars_annot.core.guards import show
from polars_annot.core.ids import require_present
from polars_annot.core.vectors import TEXT, sort_key


def require_key(schema: pl.Schema, argument: str, name: str, dtype: pl.DataType) -> None:
    """Refuse a table that lacks the id column, or has it as another kind of value."""
    if name not in schema:
        raise ArgumentError(f"`{argument}` needs the column {name!r}, and has {schema.names()}.")
    own = schema[name]
    both_text = isinstance(own, TEXT) and isinstance(dtype, TEXT)
    if not (own == dtype or both_text or (own.is_integer() and dtype.is_integer())):
        raise ArgumentError(
            f"Column {name!r} is {own} in `{argument}` and {dtype} in the panel. Cast one of them."
        )


def require_one_row_each(table: pl.DataFrame, argument: str, name: str) -> None:
    """Refuse null or repeated ids."""
    require_present(plan_of(table), argument, [name])
    if table[name].n_unique() < table.height:
        repeated = table.select(name).filter(pl.col(name).is_duplicated()).unique().sort(name)
        raise DataError(
            f"`{argument}` must have one row for each {name!r}, but repeats {show(repeated)}. "
            "Remove the duplicates."
        )


def require_entities(
    active: pl.DataFrame, present: pl.DataFrame, error: type[AnnotError], consequence: str
) -> None:
    """Refuse a frame whose one column, `present`, lacks some of a panel's `active` entities."""
    absent = active.select(present.columns).join(present, on=present.columns, how="anti")
    if absent.height:
        raise error(
            f"The frame lacks {absent.height:,} of the panel's entities, such as "
            f"{show(absent.sort(present.columns))}, so {consequence}. Start from the whole of "
            "`panel.influence()`, or filter the panel the same way."
        )


def common_dtype(own: pl.DataType, other: pl.DataType) -> pl.DataType:
    """A dtype that holds the ids of two tables which `require_key` has passed."""
    if own == other:
        return own
    if isinstance(own, TEXT):
        return pl.String()
    empty = [pl.DataFrame(schema={"id": dtype}) for dtype in (own, other)]
    return pl.concat(empty, how="vertical_relaxed").dtypes[0]


def key_as(name: str, dtype: pl.DataType) -> pl.Expr:
    """An id column in the panel's dtype; null where that cannot hold the value."""
    return sort_key(name, dtype).cast(dtype, strict=False)
