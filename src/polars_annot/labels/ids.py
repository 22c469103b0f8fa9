"""The keys that answers come with, as the keys of the frame."""

import polars as pl

from polars_annot.core.errors import DataError
from polars_annot.core.record import Record
from polars_annot.core.seal import ROW_KEY
from polars_annot.core.vectors import TEXT
from polars_annot.labels.keys import SHEET_KEY, draw_tag, key_parts
from polars_annot.labels.parts import cite


def with_row_keys(table: pl.DataFrame, record: Record) -> pl.DataFrame:
    """Add the row key that each `annot_key` holds."""
    tag, row_key = key_parts(pl.col(SHEET_KEY))
    table = table.with_columns(row_key.alias(ROW_KEY))
    if (broken := table.filter(pl.col(ROW_KEY).is_null())).height:
        raise DataError(
            f"Some labels have no valid {SHEET_KEY!r}: {cite(broken, SHEET_KEY)}. Restore the "
            "keys from the sheet as it was written, or remove those rows."
        )
    if (foreign := table.filter(tag != draw_tag(record))).height:
        raise DataError(
            f"These rows belong to another draw, with another seed or id: "
            f"{cite(foreign, SHEET_KEY, most=3)}. Attach them to the sample that wrote the sheet."
        )
    return table


def with_frame_keys(
    table: pl.DataFrame, keys: list[str], schema: pl.Schema, typed: bool
) -> pl.DataFrame:
    """Give the key columns the dtypes that they have in the frame."""
    for name in keys:
        given, dtype = table[name], schema[name]
        if typed and given.dtype == dtype and not given.has_nulls():
            continue
        key = _converted(given if typed else given.str.strip_chars().replace("", None), dtype)
        if key.has_nulls():
            raise DataError(
                f"Key {name!r} is empty, or is no value of the frame's {dtype!s:.40} column: "
                f"{cite(table.filter(key.is_null()), name)}. Correct those rows. Spreadsheets "
                f"change long and zero-led ids, which {SHEET_KEY!r} avoids."
            )
        if not typed:
            _require_unrounded(table, name)
        table = table.with_columns(key)
    return table


def _converted(key: pl.Series, dtype: pl.DataType) -> pl.Series:
    """`key` as `dtype`, and null where that would change its value."""
    if isinstance(key.dtype, TEXT) or isinstance(dtype, TEXT):
        key = key.cast(pl.String)
        if dtype.is_integer():
            key = key.str.replace(r"^(-?\d{1,15})[.,]0+$", "$1")
        elif dtype == pl.Date:
            return key.str.strip_suffix(" 00:00:00").str.to_date("%Y-%m-%d", strict=False)
        elif isinstance(dtype, pl.Datetime):
            unit, zone = dtype.time_unit, dtype.time_zone
            # ISO 8601 only: in 01/02/2024 the month could be either.
            form = "%Y-%m-%d %H:%M:%S%.f" + ("%#z" if zone else "")
            iso = key.str.replace("T", " ")
            return iso.str.to_datetime(form, time_unit=unit, time_zone=zone, strict=False)
        elif dtype == pl.Boolean:
            flags = {"true": True, "false": False}
            return key.str.to_lowercase().replace_strict(flags, default=None, return_dtype=dtype)
        return key.cast(dtype, strict=False)
    converted = key.cast(dtype, strict=False)
    exact = converted.cast(key.dtype, strict=False) == key
    if key.dtype.is_float() and dtype.is_integer():
        exact &= key.abs() < 2**53
    return converted.set(~exact.fill_null(False), None)


def _require_unrounded(table: pl.DataFrame, name: str) -> None:
    """Refuse long ids that all end in 0: rounded, they could be the ids of other rows."""
    long = table.filter(pl.col(name).str.contains(r"^\d{16,}$"))
    if long.height > 2 and long[name].str.ends_with("0").all():
        raise DataError(
            f"Key {name!r} looks rounded by a spreadsheet, which keeps 15 digits: "
            f"{cite(long, name, most=3)}. Restore the ids as text. If they are right, read the "
            "file with Polars and pass the frame."
        )
