"""From a design's rows to the keys of the selected units, by any method."""

import polars as pl

from polars_annot.core.columns import is_number, real
from polars_annot.core.random import KEY, u64
from polars_annot.core.record import ORDER, PI, Record
from polars_annot.core.seal import id_columns
from polars_annot.core.vectors import expand, sort_key
from polars_annot.draw.cube import Walk, draw_cube
from polars_annot.draw.fixed import draw_fixed
from polars_annot.draw.poisson import draw_poisson
from polars_annot.draw.units import Units, collapse


def columns_read(record: Record) -> list[str]:
    """The frame's columns that a draw looks at."""
    cost = [record.inputs["cost"]] if "cost" in record.inputs else []
    return [PI, *record.id, *record.unit, *record.balance, *record.spread, *cost]


def prepare(plan: pl.LazyFrame, record: Record, *more: pl.Expr) -> tuple[pl.LazyFrame, Walk]:
    """One row a unit, from rows that have `KEY`. `more` are further aggregates for clusters.

    Labels that differ in cost are drawn so that the spend is within one row's cost of the
    budget: the cube keeps the cost as its last constraint but the size, and a draw with nothing
    else to do walks from the dearest row to the cheapest; the other way round it could miss by
    two rows' cost.
    """
    schema = plan.collect_schema()
    balance = expand(plan, "balance", record.balance)
    order = [sort_key(name, schema[name]) for name in record.spread]
    by_direction = any(schema[name] == pl.Struct for name in record.spread) and not record.cluster
    ids = [
        sort_key(name, schema[name]).alias(f"__id_{place}")
        for place, name in enumerate(id_columns(record) if by_direction else ())
    ]
    if "cost" in record.inputs and record.draw != "poisson":
        cost = real(record.inputs["cost"])
        if balance or order:
            balance.insert(0, (cost * pl.col(PI)).alias("__balance_cost"))
        else:
            order = [-cost]
    order = [column.alias(f"__spread_{place}") for place, column in enumerate(order)]
    walk = Walk(*([column.meta.output_name() for column in part] for part in (balance, order, ids)))
    plan = plan.with_columns(*balance, *order, *ids)
    if not record.cluster:
        return plan, walk
    schema = plan.collect_schema()
    sums = [pl.col(name).fill_null(float("nan")).sum() for name in walk.balance]
    middles = [_middle(name, schema[name]) for name in walk.spread]
    return collapse(plan, record, *sums, *middles, *more), walk


def select(units: Units, method: str | None, walk: Walk, seed: int) -> tuple[pl.Series, pl.Expr]:
    """The keys of the selected units, and an expression that is true on their rows."""
    if method == "poisson":
        keys = draw_poisson(units.plan)
    elif walk.balance or walk.spread:
        keys = draw_cube(units.plan, units.strata, walk)
    else:
        keys = draw_fixed(units, seed)
        if units.equal_within_strata and not units.strata and len(keys):
            return keys, pl.col(KEY) <= u64(keys.top_k(1).item())  # they are the smallest of all
    return keys, pl.col(KEY).is_in(keys.implode())


def ranks(keys: pl.Series) -> pl.Expr:
    """`annot_order`: the place of the row's unit among `keys`, and null for other units."""
    places = pl.int_range(len(keys), dtype=pl.UInt32, eager=True)
    return pl.col(KEY).replace_strict(keys, places, default=None).alias(ORDER)


def _middle(name: str, dtype: pl.DataType) -> pl.Expr:
    """Where a cluster stands in the order of a spread column."""
    if isinstance(dtype, pl.Struct):
        return pl.struct(pl.col(name).struct.field(f.name).sum() for f in dtype.fields).alias(name)
    return real(name).mean().round_sig_figs(9) if is_number(dtype) else pl.col(name).min()
