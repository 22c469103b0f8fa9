"""Whole numbers of labels for the strata."""

from collections.abc import Sequence

import polars as pl

from polars_annot.core.columns import reduce
from polars_annot.core.engine import plan_of
from polars_annot.core.errors import DataError
from polars_annot.core.guards import Within, require_rows
from polars_annot.core.lookup import lookup
from polars_annot.core.record import PI
from polars_annot.design.allocate import BUDGET, Allocation

UNITS = "__units"
CLAIM = "__claim"


def apportion(
    table: pl.DataFrame, strata: Sequence[str], n: int, least: pl.Expr, unit: str = "rows"
) -> pl.DataFrame:
    """Add `BUDGET` to a table of strata: `n` in all, in proportion to `CLAIM`.

    A stratum gets at least `least` and at most its `UNITS`; what it cannot take goes to the
    others. Fractions are settled by largest remainders, and ties by the strata's names.
    """
    size = pl.col(UNITS).cast(pl.Float64)
    floor = pl.min_horizontal(least, size).cast(pl.Float64)
    available, needed = table.select(size.sum(), floor.sum().alias("needed")).row(0)
    require_rows(available)
    if n > available:
        raise DataError(
            f"{n:,} {unit} were asked for, but the frame has only {available:,.0f}. "
            "Ask for at most that many."
        )
    if n < needed:
        raise DataError(
            f"{n:,} {unit} are too few for {table.height:,} strata: every stratum needs its "
            f"minimum, or it could not be estimated. A budget of {needed:,.0f} would do; or merge "
            "strata."
        )
    if table.height == 1:
        return table.with_columns(pl.lit(float(n)).alias(BUDGET))
    claims = Allocation(pl.col(CLAIM).cast(pl.Float64), low=floor, high=size)
    # Rounded, so that the last bits of a float sum decide nothing.
    quota = pl.col(BUDGET).round(8)
    names = [pl.col(n).cast(pl.String) if table[n].dtype == pl.Enum else pl.col(n) for n in strata]
    turn = pl.arg_sort_by([(quota.floor() - quota).round(8), *names], nulls_last=True).arg_sort()
    whole = quota.floor() + (turn < n - quota.floor().sum())
    return claims.apply(plan_of(table), n, BUDGET).collect().with_columns(whole.alias(BUDGET))


def equal_within(plan: pl.LazyFrame, budgets: pl.DataFrame, strata: Sequence[str]) -> pl.LazyFrame:
    """Add `pi`: each stratum's `BUDGET` over its `UNITS`."""
    rates = budgets.select(*strata, (pl.col(BUDGET) / pl.col(UNITS)).alias("__rate"))
    return lookup(plan, rates, strata).with_columns(pl.col("__rate").alias(PI)).drop("__rate")


def proportional_within(
    plan: pl.LazyFrame, size: Within, strata: Sequence[str], n: int, unit: str = "rows"
) -> pl.LazyFrame:
    """Add `pi` in proportion to a size, summing to a whole number of at least 2 a stratum."""
    ratio = pl.col(size.column).cast(pl.Float64)
    if not strata:
        return Allocation(ratio).apply(plan, n, PI, [size])
    table = reduce(plan, strata, pl.len().alias(UNITS), ratio.sum().alias(CLAIM), size.count())
    size.enforce(table, plan)
    budgets = apportion(table, strata, n, pl.lit(2), unit).select(*strata, BUDGET)
    return Allocation(ratio, by=strata).apply(plan, budgets, PI)
