"""The check that ids are present and distinct."""

from __future__ import annotations

import math
from collections.abc import Sequence

import polars as pl

from polars_annot.core.errors import DataError
from polars_annot.core.guards import show
from polars_annot.core.random import u64

# Keys sorted at a time: 256 MB. More rows take more passes, not more memory.
_KEYS_A_PASS = 2**25


def require_distinct(
    plan: pl.LazyFrame, argument: str, columns: Sequence[str], key: str, n_rows: int
) -> None:
    """Refuse null or repeated ids. `key` is a column of 64-bit keys made from `columns`."""
    checks = [pl.any_horizontal(pl.col(name).is_null() for name in columns).sum().alias("null")]
    if len(columns) == 1 and plan.collect_schema()[columns[0]].is_integer():
        id = pl.col(columns[0])
        checks.append((id > id.shift()).all().alias("rising"))
    found = plan.select(checks).collect().row(0, named=True)
    if found["null"]:
        raise DataError(
            f"`{argument}` {list(columns)} is null on {found['null']:,} row(s). "
            "Give every row an id."
        )
    if found.get("rising"):
        return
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
