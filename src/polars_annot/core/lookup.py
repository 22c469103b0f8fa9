"""Adding the columns of a small table to a plan's rows, by key."""

from __future__ import annotations

from collections.abc import Sequence
from typing import cast

import polars as pl

_PLACE = "__lookup_place"
# `replace_strict` hashes its keys again for each batch of rows.
_FEW_KEYS = 2**12


def lookup(plan: pl.LazyFrame, table: pl.DataFrame, on: Sequence[str]) -> pl.LazyFrame:
    """Add `table`'s other columns to `plan` by the keys `on`, keeping the order of the rows.

    The table has each key once. A null key matches a null key. With no keys, `table` has one row,
    which goes to all.
    """
    if not on:
        return plan.with_columns(
            pl.lit(column[0], column.dtype).alias(column.name) for column in table
        )
    if len(on) == 1 and (key := table[on[0]]).dtype == plan.collect_schema()[on[0]]:
        place = _serial_place(key)
        if place is None and 1 < len(key) <= _FEW_KEYS and key.dtype in (pl.String, pl.UInt64):
            place = pl.col(on[0]).replace_strict(key, _numbers(key), default=None)
        if place is not None:
            return _gathered(plan.with_columns(place.alias(_PLACE)), table.drop(on))
    return plan.join(table.lazy(), on=on, how="left", nulls_equal=True, maintain_order="left")


def matched(plan: pl.LazyFrame, table: pl.DataFrame) -> pl.LazyFrame:
    """Like `lookup` on the table's first column, in any order and without the unmatched rows."""
    key = table.to_series()
    if (place := _serial_place(key)) is None:
        return plan.join(table.lazy(), on=key.name, build_side="force_right")
    rows = plan.with_columns(place.alias(_PLACE)).drop_nulls(_PLACE)
    return _gathered(rows, table.drop(key.name))


def _serial_place(key: pl.Series) -> pl.Expr | None:
    """Each row's place in `key`, or null, if the keys are close enough to serve as an index."""
    if not (key.dtype.is_integer() or key.dtype == pl.Enum) or key.has_nulls() or len(key) < 2:
        return None
    numbers = key.to_physical()
    low, high = cast(tuple[int, int], (numbers.min(), numbers.max()))
    if high - low > 2 * len(key) + _FEW_KEYS or max(-low, high) >= 2**62:
        return None
    number = pl.col(key.name).to_physical()
    offset = number.cast(pl.Int64, strict=False) - low
    place = pl.when(number.is_between(low, high)).then(offset).cast(pl.UInt32)
    if high - low + 1 == len(key) and numbers.is_sorted():
        return place
    places = (
        _numbers(key).clear(high - low + 1).scatter(numbers.cast(pl.Int64) - low, _numbers(key))
    )
    return pl.lit(places).gather(place)


def _numbers(key: pl.Series) -> pl.Series:
    return pl.int_range(len(key), dtype=pl.UInt32, eager=True)


def _gathered(plan: pl.LazyFrame, table: pl.DataFrame) -> pl.LazyFrame:
    """Several times as fast as a join, which copies the plan's other columns too."""
    columns = (pl.lit(column).gather(pl.col(_PLACE)) for column in table.rechunk())
    return plan.with_columns(columns).drop(_PLACE)
