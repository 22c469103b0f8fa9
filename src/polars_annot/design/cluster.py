"""Whole clusters."""

import polars as pl

from polars_annot.core.arguments import whole
from polars_annot.core.bridge import Frame
from polars_annot.core.columns import Column, Columns, Table, real, reduce
from polars_annot.core.errors import ArgumentError
from polars_annot.core.groups import grouped
from polars_annot.core.guards import Within, check
from polars_annot.core.ids import distinct, require_present
from polars_annot.core.lookup import lookup
from polars_annot.core.record import PI, Record
from polars_annot.design.apportion import (
    CLAIM,
    UNITS,
    apportion,
    equal_within,
    proportional_within,
)
from polars_annot.design.plan import add_design, named
from polars_annot.design.pps import NEVER_DRAWN


def design_cluster(
    frame: Frame,
    n_clusters: int,
    cluster: Columns,
    *,
    strata: Columns | None = None,
    size: Column | None = None,
) -> Frame:
    """Label whole clusters: every row has its cluster's probability.

    Args:
        frame: One row an item that could be labelled.
        n_clusters: Clusters in all. Strata share them in proportion, at least two each.
        cluster: The cluster's id. One id in two strata is two clusters.
        strata: Columns whose values form the strata.
        size: Draw clusters in proportion to this. A column that holds one value a cluster is the
            cluster's size. Any other is summed over the cluster's rows, so `pl.lit(1)` draws
            in proportion to the number of rows.

    Examples:
        >>> df = pl.DataFrame({"chat": ["a", "a", "b", "b"]})
        >>> df.annot.design_cluster(1, "chat")["pi"].to_list()
        [0.5, 0.5, 0.5, 0.5]
    """
    table = Table(frame)
    n = whole("n_clusters", n_clusters)
    ids, groups = table.names("cluster", cluster), table.names("strata", strata)
    if not ids:
        raise ArgumentError("`cluster` names no column. Without clusters, use `design_uniform`.")
    sizes = table.optional("size", size, numeric=True)
    record = Record("cluster", {"budget": n}, named(size=sizes), groups, ids)

    def rule(plan: pl.LazyFrame) -> pl.LazyFrame:
        require_present(plan, "cluster", ids)
        if sizes is None:
            clusters = distinct(plan, record.unit).lazy()
            counts = reduce(clusters, groups, pl.len().alias(UNITS), pl.len().alias(CLAIM))
            budgets = apportion(counts, groups, n, pl.lit(2 if groups else 1), "clusters")
            return equal_within(plan, budgets, groups)
        guard = Within("size", f"{sizes}, by cluster", positive=True, remedy=NEVER_DRAWN)
        clusters = _cluster_sizes(plan, record.unit, sizes, guard.column)
        rates = proportional_within(clusters, guard, groups, n, "clusters")
        rates = rates.select(*record.unit, pl.col(PI).alias("__rate"))
        return lookup(plan, rates.collect(), record.unit).with_columns(pl.col("__rate").alias(PI))

    return add_design(table, record, rule)


def _cluster_sizes(plan: pl.LazyFrame, unit: list[str], name: str, alias: str) -> pl.LazyFrame:
    check(plan, [Within("size", name)])
    size = real(name)
    figures = size.min().alias("__low"), size.max().alias("__high"), size.sum().alias("__sum")
    found = grouped(plan, unit, *figures).collect()
    one_a_cluster = found["__low"].equals(found["__high"]) and found["__low"].n_unique() > 1
    return found.select(*unit, pl.col("__low" if one_a_cluster else "__sum").alias(alias)).lazy()
