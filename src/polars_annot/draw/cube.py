"""Balanced and spread draws: the columns that the cube kernel walks through."""

from __future__ import annotations

from collections.abc import Sequence

import polars as pl

from polars_annot.core.errors import DataError
from polars_annot.core.random import KEY, with_key
from polars_annot.core.record import PI

_STRATUM = "__stratum"


def draw_cube(
    units: pl.LazyFrame, strata: Sequence[str], balance: Sequence[str], spread: Sequence[str]
) -> pl.Series:
    """The keys of a balanced sample: the certain units, then the others in the walk's order.

    With nothing to balance on this is ordered pivotal sampling (Deville and Tille 1998), which
    takes from every leading stretch of the order its expected number, rounded up or down.
    """
    import numpy as np

    from polars_annot.draw.direction import direction_order
    from polars_annot.kernels.cube import cube

    pi = pl.col(PI)
    groups = [_STRATUM] if strata else []
    keyed = with_key(units, strata, 0, "stratum", _STRATUM) if strata else units
    rows = keyed.select(KEY, PI, *groups, *balance, *spread).collect()
    uncertain = rows.select((pi > 0) & (pi < 1)).to_series()
    certain = rows[KEY].filter(rows[PI] >= 1)
    if not uncertain.all():
        rows = rows.filter(uncertain)
    if rows.is_empty():
        return certain

    rows = rows.with_columns(
        direction_order(rows[name], rows[PI]) for name in spread if rows[name].dtype == pl.Struct
    )
    if groups or spread:
        order = rows.select(pl.arg_sort_by(*groups, *spread, KEY)).to_series().to_numpy()
    else:
        order = np.argsort(rows[KEY].to_numpy())
    columns = np.empty((len(balance), rows.height))
    for column, name in zip(columns, balance, strict=True):
        np.take(rows[name].to_numpy(), order, out=column, mode="clip")
    if not np.isfinite(columns).all():
        raise DataError(
            "`balance` must be finite and not null on every row that may be drawn. "
            "Fill the gaps, for example with the column's mean."
        )
    stratum = np.zeros(rows.height, np.intp)
    if groups:
        stratum[:] = rows[_STRATUM].gather(order).rle_id().to_numpy()
    keys = rows[KEY].to_numpy()[order]
    selected = cube(rows[PI].to_numpy()[order], columns, stratum, keys)
    return pl.concat([certain, pl.Series(KEY, keys[selected])])
