"""Columns that stand for several numbers: structs, and categories as indicators."""

from collections.abc import Sequence

import polars as pl

from polars_annot.core.columns import is_number, real
from polars_annot.core.errors import ArgumentError, DataError

INFLUENCE = "influence"
MOST_TERMS = 1000
TEXT = (pl.String, pl.Categorical, pl.Enum)


def fields_of(name: str, dtype: pl.DataType) -> dict[str, pl.Expr]:
    """A struct column's fields as floats, by name."""
    assert isinstance(dtype, pl.Struct)
    return {f.name: pl.col(name).struct.field(f.name).cast(pl.Float64) for f in dtype.fields}


def require_vectors(schema: pl.Schema, argument: str, names: Sequence[str]) -> None:
    """Refuse columns that `expand` cannot turn into numbers."""
    for name in names:
        dtype = schema[name]
        parts = [f.dtype for f in dtype.fields] if isinstance(dtype, pl.Struct) else [dtype]
        if not (isinstance(dtype, TEXT) or all(is_number(part) for part in parts)):  # type: ignore[arg-type]
            raise ArgumentError(
                f"`{argument}` takes numeric, Boolean or text columns, but {name!r} is {dtype}. "
                "Convert it to a number first."
            )


def levels_of(plan: pl.LazyFrame, argument: str, name: str) -> list[str | None]:
    """The sorted values of a text column, with null last."""
    values = plan.select(pl.col(name).cast(pl.String).unique().head(MOST_TERMS + 1)).collect()
    if values.height > MOST_TERMS:
        raise DataError(
            f"`{argument}` {name!r} has more than {MOST_TERMS:,} distinct values, the limit for a "
            "categorical column. Group its rare values, or pass a numeric column."
        )
    return values.to_series().sort(nulls_last=True).to_list()


def sort_key(name: str, dtype: pl.DataType) -> pl.Expr:
    """What a column is sorted by: the same order for String, Categorical and Enum."""
    return pl.col(name).cast(pl.String) if isinstance(dtype, TEXT) else pl.col(name)


def indicator(name: str, level: str | None) -> pl.Expr:
    """1.0 where a text column has this value, else 0.0."""
    return pl.col(name).cast(pl.String).eq_missing(level).cast(pl.Float64)


def expand(plan: pl.LazyFrame, argument: str, names: Sequence[str]) -> list[pl.Expr]:
    """Floats for each column: itself, its fields, or an indicator for each of its values."""
    schema = plan.collect_schema()
    parts: list[pl.Expr] = []
    for name in names:
        if isinstance(schema[name], pl.Struct):
            parts += fields_of(name, schema[name]).values()
        elif isinstance(schema[name], TEXT):
            parts += [indicator(name, level) for level in levels_of(plan, argument, name)]
        else:
            parts.append(real(name))
    return [part.alias(f"__{argument}_{place}") for place, part in enumerate(parts)]
