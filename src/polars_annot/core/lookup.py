"""Adding the columns of a small table to a plan's rows, by key."""

from collections.abc import Callable, Sequence
from typing import cast

import polars as pl

from polars_annot.core.arrays import np
from polars_annot.core.engine import is_small
from polars_annot.core.random import as_bits, u64

PLACE = "__lookup_place"
_BITS = "__lookup_bits"
_SPREAD = 0x9E3779B97F4A7C15
_GAPS = 2**12
MOST_HASHED = 2**20
_MOST_ROUNDS = 200
type Placer = Callable[[pl.LazyFrame], pl.LazyFrame]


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


def matched(plan: pl.LazyFrame, table: pl.DataFrame, on: Sequence[str]) -> pl.LazyFrame:
    """Like `lookup`, in any order and without the unmatched rows. A null key matches nothing."""
    key = table[on[0]]
    if len(on) > 1 or key.has_nulls() or (placed := _with_place(plan, key)) is None:
        return plan.join(table.lazy(), on=on, build_side="force_right")
    return _gathered(placed.drop_nulls(PLACE), table.drop(on))


def placer(key: pl.Series, *, few_rows: bool = False) -> Placer | None:
    """What adds `PLACE`, a row's place in `key` or null, if that can be quicker than a join."""
    if len(key) < 2:
        return None
    if (place := _serial_place(key)) is not None:
        return lambda plan: plan.with_columns(place.alias(PLACE))
    hashable = key.dtype in (pl.String, pl.Int32, pl.Int64, pl.UInt64)
    return _hashed_placer(key) if hashable and len(key) <= MOST_HASHED and not few_rows else None


def _with_place(plan: pl.LazyFrame, key: pl.Series) -> pl.LazyFrame | None:
    if key.dtype != plan.collect_schema()[key.name]:
        return None
    add = placer(key, few_rows=is_small(plan))
    return None if add is None else add(plan)


def _hashed_placer(key: pl.Series) -> Placer | None:
    """By a perfect hash: each bucket of keys has a multiplier that sends them to free slots."""
    # Some bits are flipped, since no multiplier moves a key of 0.
    bits = as_bits(key.name, key.dtype).xor(u64(_SPREAD))
    own = key.to_frame().select(bits).to_series()
    width, values = len(key).bit_length() + 3, own.to_numpy()
    random, shift = np.random.default_rng(0), 64 - width
    bucket = (values * np.uint64(_SPREAD) >> np.uint64(shift + 2)).view(np.intp)
    factors, places = np.zeros(2 ** (width - 2), np.uint64), np.zeros(2**width, np.uint32)
    left, taken = np.arange(len(key), dtype=np.uint32), np.zeros(len(places), bool)
    for _ in range(_MOST_ROUNDS):
        buckets, failed = bucket[left], np.zeros(len(factors), bool)
        factors[buckets] = random.integers(2**64, size=len(left), dtype=np.uint64)
        slots = (values[left] * factors[buckets] >> np.uint64(shift)).view(np.intp)
        free = ~taken[slots]
        places[slots[free]] = left[free]
        failed[buckets[~free | (places[slots] != left)]] = True
        again = failed[buckets]
        taken[slots[~again]] = True
        if not len(left := left[again]):
            break
    else:
        return None
    number = pl.col(_BITS)
    factor = pl.lit(pl.Series(factors)).gather(_top(number * u64(_SPREAD), width - 2))
    guess = pl.lit(pl.Series(places)).gather(_top(number * factor, width))
    found = pl.lit(own).gather(pl.col(PLACE)) == number
    return lambda plan: (
        plan.with_columns(bits.alias(_BITS))
        .with_columns(guess.alias(PLACE))
        .with_columns(pl.when(found).then(PLACE))
        .drop(_BITS)
    )


def _top(bits: pl.Expr, width: int) -> pl.Expr:
    return (bits // u64(2 ** (64 - width))).cast(pl.UInt32)


def _serial_place(key: pl.Series) -> pl.Expr | None:
    """Each row's place in `key`, or null, if the keys are close enough to serve as an index."""
    if not (key.dtype.is_integer() or key.dtype == pl.Enum) or key.has_nulls():
        return None
    numbers = key.to_physical()
    low, high = cast(tuple[int, int], (numbers.min(), numbers.max()))
    if high - low > 2 * len(key) + _GAPS or max(-low, high) >= 2**62:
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
    columns = (pl.lit(column).gather(pl.col(PLACE)) for column in table.rechunk())
    return plan.with_columns(columns).drop(PLACE)
