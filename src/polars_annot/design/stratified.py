"""A simple random sample of a set size in each stratum."""

from typing import Literal

import polars as pl

from polars_annot.core.arguments import one_of, whole
from polars_annot.core.bridge import Frame
from polars_annot.core.columns import Columns, Table, is_number, real, reduce
from polars_annot.core.errors import ArgumentError, DataError
from polars_annot.core.record import Record
from polars_annot.design.apportion import CLAIM, UNITS, apportion, equal_within
from polars_annot.design.plan import add_design

# Where the proxy does not vary, the label still may. Such a stratum counts as having this
# share of the other strata's mean variance: half their standard deviation.
_UNSEEN_VARIANCE = 0.25


def design_stratified(
    frame: Frame,
    n: int,
    strata: Columns,
    *,
    proxy: Columns | None = None,
    allocation: Literal["auto", "neyman", "proportional", "equal"] = "auto",
    min_per_stratum: int = 2,
) -> Frame:
    """Share exactly `n` labels among strata; `pi = n_h / N_h` within each.

    Neyman allocation (Neyman 1934) takes `n_h` in proportion to `N_h S_h`, with `S_h` the proxy's
    standard deviation in the stratum. A stratum where the proxy is constant counts with half the
    others' spread, and if it is constant in all, the allocation is proportional. What a full
    stratum cannot take goes to the others, and fractions go by largest remainders.

    Args:
        frame: One row an item that could be labelled.
        n: Labels in all.
        strata: Columns whose values form the strata. Null is a stratum of its own.
        proxy: Cheap stand-ins for the label, numeric or categorical.
        allocation: "auto" is "neyman" with a proxy and "proportional" without.
        min_per_stratum: Least labels in a stratum that has so many rows. A variance needs two.

    Examples:
        >>> df = pl.DataFrame({"model": ["a"] * 6 + ["b"] * 4})
        >>> design = df.annot.design_stratified(5, "model")
        >>> design.annot.design_summary()["expected_labels"].to_list()
        [3.0, 2.0]
    """
    table = Table(frame)
    n, least = whole("n", n), whole("min_per_stratum", min_per_stratum)
    groups, proxies = table.names("strata", strata), table.names("proxy", proxy)
    one_of("allocation", allocation, ["auto", "neyman", "proportional", "equal"])
    if allocation == "auto":
        allocation = "neyman" if proxies else "proportional"
    if not groups:
        raise ArgumentError("`strata` names no column. Without strata, use `design_uniform`.")
    if allocation == "neyman" and not proxies:
        raise ArgumentError("Neyman allocation needs `proxy`, whose spread it follows.")
    options = {"budget": n, "allocation": allocation, "min_per_stratum": least, "proxy": proxies}
    record = Record("stratified", options, strata=groups)

    def rule(plan: pl.LazyFrame) -> pl.LazyFrame:
        budgets = apportion(stratum_claims(plan, record), groups, n, pl.lit(least))
        return equal_within(plan, budgets, groups)

    return add_design(table, record, rule, reads=proxies)


def stratum_claims(plan: pl.LazyFrame, record: Record) -> pl.DataFrame:
    """One row a stratum, in sorted order, with its `UNITS` and its `CLAIM` on the labels."""
    strata, allocation = record.strata, record.options["allocation"]
    rows = pl.len().alias(UNITS)
    if allocation != "neyman":
        claim = pl.lit(1.0) if allocation == "equal" else pl.col(UNITS)
        return reduce(plan, strata, rows).with_columns(claim.alias(CLAIM))

    schema, proxies = plan.collect_schema(), record.options["proxy"]
    numeric = [name for name in proxies if is_number(schema[name])]
    table = reduce(plan, strata, rows, *(part for name in numeric for part in _moments(name)))
    spread = pl.zeros(table.height, eager=True)
    for name in proxies:
        if name in numeric:
            variance = _numeric_variance(table, name)
        else:
            variance = _class_variance(plan, strata, name)
        # Several proxies count alike, whatever their scales.
        spread += variance / (_mean_where_varying(variance, table[UNITS]) or 1.0)
    unseen = _UNSEEN_VARIANCE * (_mean_where_varying(spread, table[UNITS]) or 1.0)
    deviation = spread.replace(0.0, unseen).sqrt()
    return table.select(*strata, UNITS, (pl.col(UNITS) * deviation).alias(CLAIM))


def _moments(name: str) -> list[pl.Expr]:
    value = real(name).fill_nan(None)
    return [value.var().alias(f"__var_{name}"), value.mean().alias(f"__mean_{name}")]


def _numeric_variance(table: pl.DataFrame, name: str) -> pl.Series:
    variance, mean = table[f"__var_{name}"].fill_null(0.0), table[f"__mean_{name}"].fill_null(0.0)
    if not (variance.is_finite().all() and mean.is_finite().all()):
        raise DataError(f"`proxy` {name!r} has infinite values. Clip them or set them to null.")
    # The variance of a constant comes out as rounding error, not always as zero.
    return variance * (variance > (1e-14 * mean) ** 2)


def _class_variance(plan: pl.LazyFrame, strata: list[str], name: str) -> pl.Series:
    """The summed variance of a categorical proxy's class indicators."""
    cells = plan.group_by(*strata, pl.col(name).alias("__class")).agg(pl.len().alias("__n"))
    count = real("__n")
    impurity = 1 - (count**2).sum() / count.sum() ** 2
    return reduce(cells, strata, impurity.alias("__impurity"))["__impurity"]


def _mean_where_varying(variance: pl.Series, rows: pl.Series) -> float:
    weight = rows.filter(variance > 0).sum()
    return float((variance * rows).sum()) / float(weight) if weight else 0.0
