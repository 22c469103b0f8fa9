"""Adding the columns of a small table to a plan's rows, by key."""

from __future__ import annotations

from collections.abc import Sequence
from typing import cast

import polars as pl

from polars_annot.core.arrays import np
from polars_annot.core.engine import is_small
from polars_annot.core.random import as_bits, salt, u64

_PLACE = "__lookup_place"
_BITS = "__lookup_bits"
_FEW_KEYS = 2**12
_MOST_TRIES = 1000


def lookup(plan: pl.LazyFrame, table: pl.DataFrame, on: Sequence[str]) -> pl.LazyFrame:
    """Add `table`'s other columns to `plan` by the keys `on`, keeping the order of the rows.

    The table has each key once. A null key matches a null key. With no keys, `table` has one row,
    which goes to all.
    """
    if not on:
        return plan.with_columns(
            pl.lit(column[0], column.dtype).alias(column.name) for column in table
        )
    if len(on) == 1 and (placed := _with_place(plan, table[on[0]])) is not None:
        return _gathered(placed, table.drop(on))
    return plan.join(table.lazy(), on=on, how="left", nulls_equal=True, maintain_order="left")


def matched(plan: pl.LazyFrame, table: pl.DataFrame) -> pl.LazyFrame:
    """Like `lookup` on the table's first column, in any order and without the unmatched rows."""
    key = table.to_series()
    if key.has_nulls() or (placed := _with_place(plan, key)) is None:
        return plan.join(table.lazy(), on=key.name, build_side="force_right")
    return _gathered(placed.drop_nulls(_PLACE), table.drop(key.name))


def _with_place(plan: pl.LazyFrame, key: pl.Series) -> pl.LazyFrame | None:
    """Add `_PLACE`, each row's place in `key` or null, if there is a quicker way than a join."""
    if key.dtype != plan.collect_schema()[key.name] or len(key) < 2:
        return None
    if (place := _serial_place(key)) is not None:
        return plan.with_columns(place.alias(_PLACE))
    hashable = key.dtype in (pl.String, pl.Int32, pl.Int64, pl.UInt64)
    return (
        _with_hashed_place(plan, key)
        if hashable and len(key) <= _FEW_KEYS and not is_small(plan)
        else None
    )


def _with_hashed_place(plan: pl.LazyFrame, key: pl.Series) -> pl.LazyFrame | None:
    """By a multiplier that gives each key's 64 bits a slot of their own in a small table."""
    bits = as_bits(key.name, key.dtype)
    own = key.to_frame().select(bits).to_series()
    width = (len(key) ** 2 // 8 + 64).bit_length()  # over one multiplier in 55 will do
    for attempt in range(_MOST_TRIES):
        factor = salt(attempt, "slot") | 1
        slots = own.to_numpy() * np.uint64(factor) >> np.uint64(64 - width)
        if np.diff(np.sort(slots)).all():
            break
    else:
        return None
    places = np.zeros(2**width, np.uint16)
    places[slots] = np.arange(len(key))
    slot = (pl.col(_BITS) * u64(factor) // u64(2 ** (64 - width))).cast(pl.UInt32)
    guess = pl.lit(pl.Series(places)).gather(slot).cast(pl.UInt32)
    plan = plan.with_columns(bits.alias(_BITS)).with_columns(guess.alias(_PLACE))
    found = pl.lit(own).gather(pl.col(_PLACE)) == pl.col(_BITS)
    return plan.with_columns(pl.when(found).then(_PLACE)).drop(_BITS)


def _serial_place(key: pl.Series) -> pl.Expr | None:
    """Each row's place in `key`, or null, if the keys are close enough to serve as an index."""
    if not (key.dtype.is_integer() or key.dtype == pl.Enum) or key.has_nulls():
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
