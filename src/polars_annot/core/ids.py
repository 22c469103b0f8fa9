"""The check that ids are present and distinct."""

import math
from collections.abc import Sequence

import polars as pl

from polars_annot.core.arrays import np
from polars_annot.core.errors import DataError
from polars_annot.core.groups import grouped
from polars_annot.core.guards import show
from polars_annot.core.random import u64

# Keys sorted at a time: 256 MB. More rows take more passes, not more memory.
_KEYS_A_PASS = 2**25


def require_present(plan: pl.LazyFrame, argument: str, columns: Sequence[str]) -> None:
    """Refuse null ids."""
    nulls = plan.select(pl.col(name).null_count() for name in columns).collect()
    for column in nulls:
        if column.item():
            raise DataError(
                f"`{argument}` (column {column.name!r}) is null on {column.item():,} row(s). "
                "Give every row a value, or remove those rows first."
            )


def distinct(plan: pl.LazyFrame, columns: Sequence[str]) -> pl.DataFrame:
    """The distinct values of id columns that have no nulls, in no set order."""
    ids, dtype = plan.select(columns), plan.collect_schema()[columns[0]]
    if len(columns) == 1 and dtype.is_integer():
        id = pl.col(columns[0])
        low, high, n_rows = ids.select(low=id.min(), high=id.max(), n=pl.len()).collect().row(0)
        if n_rows and high - low < min(8 * n_rows, _KEYS_A_PASS) and max(-low, high) < 2**62:
            # Ticking off serial numbers is several times as fast as hashing them.
            seen = np.zeros(high - low + 1, bool)
            for part in ids.select(id.cast(pl.Int64) - low).collect_batches():
                seen[part.to_series().to_numpy()] = True
            return pl.Series(columns[0], np.flatnonzero(seen) + low).cast(dtype).to_frame()
    return grouped(ids, columns).collect()


def require_distinct(
    plan: pl.LazyFrame, argument: str, columns: Sequence[str], key: str, n_rows: int
) -> None:
    """Refuse null or repeated ids. `key` is a column of 64-bit keys made from `columns`."""
    if len(columns) == 1 and plan.collect_schema()[columns[0]].is_integer():
        id = pl.col(columns[0])
        if plan.select((id > id.shift()).all() & ~id.has_nulls()).collect().item():
            return
    require_present(plan, argument, columns)
    n_passes = math.ceil(n_rows / _KEYS_A_PASS)
    for part in range(n_passes):
        share = plan if n_passes == 1 else plan.filter(pl.col(key) % u64(n_passes) == part)
        keys = share.select(key).collect().to_series().to_numpy(writable=True)
        keys.sort()  # NumPy's vectorised sort is 3 to 10 times as fast as hashing the ids
        twice = pl.Series(keys[1:][keys[1:] == keys[:-1]])
        if twice.is_empty():
            continue
        suspects = plan.filter(pl.col(key).is_in(twice.implode())).select(columns).collect()
        repeated = suspects.filter(suspects.is_duplicated()).unique(maintain_order=True)
        if repeated.height:
            raise DataError(
                f"`{argument}` {list(columns)} must identify one row, but some values are "
                f"repeated: {show(repeated)}. Remove the duplicates, or pass a list of columns "
                "that are unique together."
            )
