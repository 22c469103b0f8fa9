"""The labels that a frame already holds."""

import polars as pl

from polars_annot.core.errors import ArgumentError
from polars_annot.core.record import ORDER, PI, RECORD, SEAL, SELECTED, WAVE, WEIGHT, Record
from polars_annot.labels.keys import SHEET_KEY


def require_free(record: Record | None, labels: list[str]) -> None:
    """Refuse a label that has the name of a column on which the design rests."""
    if record is None:
        return
    used = {PI, RECORD, SELECTED, SEAL, WAVE, ORDER, WEIGHT, SHEET_KEY, *record.id, *record.unit}
    if taken := [name for name in labels if name in used]:
        raise ArgumentError(f"`label` {taken} is a column of the design. Choose another name.")


def soft_name(label: str, level: str) -> str:
    """The column for one class of a soft label."""
    return f"{label}={level}"


def soft_columns(schema: pl.Schema, label: str) -> list[str]:
    """The columns that hold `label` as a soft label."""
    return [name for name in schema if name.startswith(soft_name(label, ""))]


def held_columns(schema: pl.Schema, label: str) -> list[str]:
    """The columns that hold `label`, in either form."""
    return [label] if label in schema else soft_columns(schema, label)


def held_dtype(schema: pl.Schema, label: str) -> pl.DataType | None:
    """The kind of labels that the frame has so far. A soft label shows it in its classes."""
    if label in schema:
        return None if schema[label] == pl.Null else schema[label]
    levels = pl.Series(soft_columns(schema, label), dtype=pl.String)
    levels = levels.str.strip_prefix(soft_name(label, ""))
    if levels.is_empty():
        return None
    if set(levels) == {"false", "true"}:
        return pl.Boolean()
    return pl.String() if levels.cast(pl.Float64, strict=False).has_nulls() else pl.Float64()


def present(name: str, dtype: pl.DataType) -> pl.Expr:
    """The column, with null where it holds NaN or blank text."""
    column = pl.col(name)
    if dtype == pl.String:
        return pl.when(column.str.strip_chars() != "").then(column)
    return column.fill_nan(None) if dtype.is_float() else column


def is_labeled(schema: pl.Schema, labels: list[str]) -> pl.Expr:
    """True on the rows that have every one of `labels`."""
    held = [held_columns(schema, label) for label in labels]
    if not all(held):
        return pl.lit(False)
    return pl.all_horizontal(present(n, schema[n]).is_not_null() for names in held for n in names)
