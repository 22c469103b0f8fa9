"""Sorting by several keys at the speed of one.

NumPy sorts plain integers some ten times as fast as it or Polars finds the order of rows. So the
leading bits of a row's keys are packed into one integer with its position, and only the rows that
these leave tied are sorted again.
"""

from collections.abc import Sequence

import polars as pl

from polars_annot.core.arrays import Flags, Ints, Keys, np
from polars_annot.core.engine import plan_of
from polars_annot.core.lookup import lookup

_RANK = "__rank"


def arg_sort(columns: Sequence[pl.Series]) -> Ints:
    """The positions that sort the rows. Nulls come first, and equal rows keep their order."""
    return _arg_sort([_ordinal(column) for column in columns])


def dense_rank(column: pl.Series, *, nulls_last: bool = False) -> pl.Series:
    """Each value's place among the distinct values, from 0. Only those are sorted."""
    rows = plan_of(column.to_frame())
    values = rows.unique().sort(column.name, nulls_last=nulls_last).collect().with_row_index(_RANK)
    return (
        lookup(rows, values, [column.name])
        .select(pl.col(_RANK).alias(column.name))
        .collect()
        .to_series()
    )


def _ordinal(column: pl.Series) -> Keys:
    """Unsigned integers in the same order as the values."""
    dtype, sign = column.dtype, np.uint64(2**63)
    if not column.has_nulls():
        if dtype in (pl.UInt32, pl.UInt64):
            return column.to_numpy().astype(np.uint64, copy=False)
        if dtype.is_float():
            # Adding 0.0 merges the two zeros; NaN has many bit patterns.
            bits = (column.cast(pl.Float64).fill_nan(float("nan")).to_numpy() + 0.0).view(np.int64)
            return np.asarray((bits ^ (bits >> 63 & 2**63 - 1)).view(np.uint64) ^ sign)
        if dtype.is_temporal() or (dtype.is_integer() and dtype not in (pl.Int128, pl.UInt128)):
            return column.to_physical().cast(pl.Int64).to_numpy().view(np.uint64) ^ sign
    return dense_rank(column).cast(pl.UInt64).to_numpy()


def _arg_sort(keys: list[Keys]) -> Ints:
    n_rows = len(keys[0])
    low_bits = (n_rows - 1).bit_length()
    packed, room = np.arange(n_rows, dtype=np.uint64), 64 - low_bits
    cut = 0
    while keys and room and n_rows:
        least = keys[0].min()
        width = int(keys[0].max() - least).bit_length()
        cut, room = max(width - room, 0), max(room - width, 0)
        bits = keys[0] - least
        bits >>= np.uint64(cut)
        bits <<= np.uint64(low_bits + room)
        packed |= bits
        keys = keys if cut else keys[1:]
    packed.sort()
    order = (packed & np.uint64(2**low_bits - 1)).view(np.intp)
    if not keys:
        return order
    packed >>= np.uint64(low_bits)
    # Only a run of ties in which some key differs is out of order.
    if not (tied := packed[1:] == packed[:-1]).any():
        return order
    near: slice | Flags = slice(None)
    if 4 * np.count_nonzero(tied) < n_rows:
        near = np.append(tied, False) | np.append(False, tied)
    rows, packed_near = order[near], packed[near]
    differs = np.any([(own := key.take(rows))[1:] != own[:-1] for key in keys], axis=0)
    runs = np.unique(packed_near[1:][differs & (packed_near[1:] == packed_near[:-1])])
    if len(runs):
        first = np.searchsorted(packed, runs)
        sizes = np.searchsorted(packed, runs, "right") - first
        run = np.repeat(np.arange(len(runs)), sizes)
        again = np.arange(len(run)) + (first + sizes - sizes.cumsum())[run]
        rows = order[again]
        rest = [key[rows] for key in keys]
        if cut:
            rest[0] = (rest[0] - least) & np.uint64(2**cut - 1)
        order[again] = rows[_arg_sort([run.view(np.uint64), *rest])]
    return order
