"""Balanced and spread draws: the columns that the cube kernel walks through."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import polars as pl

from polars_annot.core.arrays import Ints, np
from polars_annot.core.errors import DataError
from polars_annot.core.random import KEY, with_key
from polars_annot.core.record import PI

_STRATUM = "__stratum"


@dataclass(frozen=True)
class Walk:
    """The names under which the units carry their balancing, ordering and id columns."""

    balance: list[str]
    spread: list[str]
    id: list[str] = field(default_factory=list)


def draw_cube(units: pl.LazyFrame, strata: Sequence[str], walk: Walk) -> pl.Series:
    """The keys of a balanced sample: the certain units, then the others in the walk's order.

    With nothing to balance on this is ordered pivotal sampling (Deville and Tille 1998), which
    takes from every leading stretch of the order its expected number, rounded up or down.
    """
    from polars_annot.kernels.cube import cube

    certain, rows = _split(units, strata, [*walk.balance, *walk.spread, *walk.id])
    if rows.is_empty():
        return certain
    order = _order(rows, walk)
    columns = np.empty((len(walk.balance), rows.height))
    for column, name in zip(columns, walk.balance, strict=True):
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


def walk_order(units: pl.LazyFrame, strata: Sequence[str], walk: Walk) -> pl.Series:
    """The keys of all units that have a chance, in the order in which `draw_cube` gives them."""
    certain, rows = _split(units, strata, [*walk.spread, *walk.id])
    if rows.is_empty():
        return certain
    return pl.concat([certain, rows[KEY].gather(_order(rows, walk))])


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


def _order(rows: pl.DataFrame, walk: Walk) -> Ints:
    """The rows' positions by stratum, then by `spread`, with ties at random."""
    by = [name for name in (_STRATUM, *walk.spread) if name in rows]
    rows = rows.with_columns(
        _direction(rows, name, walk.id) for name in walk.spread if rows[name].dtype == pl.Struct
    )
    if len(by) == 1 and by != [_STRATUM]:  # few ties are likely, and Polars is then the quicker
        return rows.select(pl.arg_sort_by(*by, KEY)).to_series().to_numpy().astype(np.intp)
    order = np.argsort(rows[KEY].to_numpy())
    # Stable sorts from the last column to the first, each of a rank packed with a position.
    for ranks in rows.select(pl.col(name).rank("dense").fill_null(0) for name in reversed(by)):
        packed = ranks.to_numpy()[order].astype(np.uint64) << np.uint64(32)
        packed |= np.arange(len(order), dtype=np.uint64)
        packed.sort()
        order = order[packed.astype(np.uint32)]
    return order


def _direction(rows: pl.DataFrame, name: str, id: list[str]) -> pl.Series:
    from polars_annot.draw.direction import direction_order

    vectors, pi, turn = rows[name], rows[PI], np.arange(rows.height)
    if not (len(id) == 1 and rows[id[0]].is_sorted()):
        turn = rows.select(pl.arg_sort_by(id or KEY)).to_series().to_numpy()
        vectors, pi = vectors.gather(turn), pi.gather(turn)
    key = np.empty(rows.height, np.intp)
    key[turn] = direction_order(vectors, pi, by_id=bool(id))
    return pl.Series(name, key)
