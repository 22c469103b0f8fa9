"""Balanced and spread draws: the columns that the cube kernel walks through."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import polars as pl

from polars_annot.core.errors import DataError
from polars_annot.core.random import KEY, with_key
from polars_annot.core.record import PI

if TYPE_CHECKING:
    from polars_annot.core.arrays import Ints

_STRATUM = "__stratum"


def draw_cube(
    units: pl.LazyFrame, strata: Sequence[str], balance: Sequence[str], spread: Sequence[str]
) -> pl.Series:
    """The keys of a balanced sample: the certain units, then the others in the walk's order.

    With nothing to balance on this is ordered pivotal sampling (Deville and Tille 1998), which
    takes from every leading stretch of the order its expected number, rounded up or down.
    """
    import numpy as np

    from polars_annot.kernels.cube import cube

    certain, rows = _split(units, strata, [*balance, *spread])
    if rows.is_empty():
        return certain
    order = _order(rows, spread)
    columns = np.empty((len(balance), rows.height))
    for column, name in zip(columns, balance, strict=True):
        np.take(rows[name].to_numpy(), order, out=column, mode="clip")
    if not np.isfinite(columns).all():
        raise DataError(
            "`balance` must be finite and not null on every row that may be drawn. "
            "Fill the gaps, for example with the column's mean."
        )
    stratum = np.zeros(rows.height, np.intp)
    if strata:
        stratum[:] = rows[_STRATUM].gather(order).rle_id().to_numpy()
    keys = rows[KEY].to_numpy()[order]
    selected = cube(rows[PI].to_numpy()[order], columns, stratum, keys)
    return pl.concat([certain, pl.Series(KEY, keys[selected])])


def walk_order(units: pl.LazyFrame, strata: Sequence[str], spread: Sequence[str]) -> pl.Series:
    """The keys of all units that have a chance, in the order in which `draw_cube` gives them."""
    certain, rows = _split(units, strata, spread)
    if rows.is_empty():
        return certain
    return pl.concat([certain, rows[KEY].gather(_order(rows, spread))])


def _split(
    units: pl.LazyFrame, strata: Sequence[str], columns: Sequence[str]
) -> tuple[pl.Series, pl.DataFrame]:
    """The sorted keys of the certain units, and the units that are left to chance."""
    pi = pl.col(PI)
    keyed = with_key(units, strata, 0, "stratum", _STRATUM) if strata else units
    rows = keyed.select(KEY, PI, *([_STRATUM] if strata else []), *columns).collect()
    uncertain = rows.select((pi > 0) & (pi < 1)).to_series()
    certain = rows[KEY].filter(rows[PI] >= 1).sort()
    return certain, rows if uncertain.all() else rows.filter(uncertain)


def _order(rows: pl.DataFrame, spread: Sequence[str]) -> Ints:
    """The rows' positions by stratum, then by `spread`, with ties at random."""
    import numpy as np

    from polars_annot.draw.direction import direction_order

    by = [name for name in (_STRATUM, *spread) if name in rows]
    if not by:
        return np.argsort(rows[KEY].to_numpy())
    rows = rows.with_columns(
        direction_order(rows[name], rows[PI]) for name in spread if rows[name].dtype == pl.Struct
    )
    return rows.select(pl.arg_sort_by(*by, KEY)).to_series().to_numpy().astype(np.intp)
