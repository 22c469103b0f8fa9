"""Balanced and spread draws: the columns that the cube kernel walks through."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import polars as pl

from polars_annot.core.arrays import Floats, Ints, Keys, np
from polars_annot.core.engine import is_small
from polars_annot.core.errors import DataError
from polars_annot.core.random import KEY, with_key
from polars_annot.core.record import PI
from polars_annot.core.sorting import arg_sort, dense_rank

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
    pi, keys = np.empty(rows.height), np.empty(rows.height, np.uint64)
    columns = np.empty((len(walk.balance), rows.height))

    def fill(name: str, column: Floats | Keys) -> bool:
        np.take(rows[name].to_numpy(), order, out=column, mode="wrap")
        return bool(np.isfinite(column).all())

    # A large gather waits for memory, so several run side by side.
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        each = map if is_small(units) else pool.map
        targets: list[Floats | Keys] = [pi, keys, *columns]
        finite = list(each(fill, [PI, KEY, *walk.balance], targets))
    if not all(finite):
        raise DataError(
            "`balance` must be finite and not null on every row that may be drawn. "
            "Fill the gaps, for example with the column's mean."
        )
    stratum = np.zeros(rows.height, np.intp)
    if strata:
        sizes = np.bincount(rows[_STRATUM].to_numpy())
        stratum = np.repeat(np.arange(len(sizes)), sizes)
    selected = cube(pi, columns, stratum, keys)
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
    keyed = with_key(units, strata, 0, "stratum", _STRATUM) if strata else units
    rows = keyed.select(KEY, PI, *([_STRATUM] if strata else []), *columns).collect()
    pi = rows[PI].to_numpy()
    uncertain = (pi > 0) & (pi < 1)
    certain = pl.Series(KEY, np.sort(rows[KEY].to_numpy()[pi >= 1]))
    rows = rows if uncertain.all() else rows.filter(uncertain)
    return certain, rows.with_columns(dense_rank(rows[_STRATUM])) if strata else rows


def _order(rows: pl.DataFrame, walk: Walk) -> Ints:
    """The rows' positions by stratum, then by `spread`, with ties at random."""
    by = [rows[_STRATUM]] if _STRATUM in rows else []
    for name in walk.spread:
        by += _direction(rows, name, walk.id) if rows[name].dtype == pl.Struct else [rows[name]]
    return arg_sort([*by, rows[KEY]])


def _direction(rows: pl.DataFrame, name: str, id: list[str]) -> list[pl.Series]:
    from polars_annot.draw.direction import direction_order

    if len(id) == 1 and rows[id[0]].is_sorted():
        return [pl.Series(key) for key in direction_order(rows[name], rows[PI], by_id=True)]
    turn = arg_sort([rows[column] for column in id or [KEY]])
    keys = np.empty((2, rows.height), np.intp)
    keys[:, turn] = direction_order(rows[name].gather(turn), rows[PI].gather(turn), by_id=bool(id))
    return [pl.Series(key) for key in keys]
