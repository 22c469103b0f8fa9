"""Rows laid out so that each cluster is a run of rows and each stratum a run of clusters."""

from __future__ import annotations

from dataclasses import dataclass

import polars as pl

from polars_annot.bootstrap.scheme import Scheme
from polars_annot.core.arrays import np
from polars_annot.core.engine import plan_of
from polars_annot.core.errors import DataError
from polars_annot.core.groups import grouped
from polars_annot.core.guards import require_rows, show
from polars_annot.core.ids import require_present
from polars_annot.core.random import KEY, u64, with_key
from polars_annot.core.sorting import arg_sort, dense_rank

CLUSTER = "__cluster"
STRATUM = "__stratum"
FIRST = "__first"
SIZE = "__size"
_MEMBERS = "__members"


@dataclass(frozen=True)
class Clusters:
    """Clusters, numbered in an order that depends on their ids alone.

    Attributes:
        order: The input's row numbers, cluster after cluster.
        spans: One row a cluster: its `STRATUM`, its `FIRST` place in `order`, its `SIZE` in rows.
        strata: One row a stratum: the number of its `FIRST` cluster, its `SIZE` in clusters.
    """

    order: pl.Series
    spans: pl.DataFrame
    strata: pl.DataFrame

    @classmethod
    def of(cls, rows: pl.DataFrame, scheme: Scheme) -> Clusters:
        """Find the clusters of `rows`, which has the columns `scheme.unit`."""
        require_rows(rows.height)
        require_present(plan_of(rows), "cluster", scheme.cluster)
        numbered = plan_of(rows).select(scheme.unit).with_row_index(_MEMBERS)
        plan = grouped(numbered, scheme.unit, pl.col(_MEMBERS)) if scheme.cluster else numbered
        # Keys sort alike whatever the ids' dtype. The values of a String and an Enum do not.
        plan = with_key(plan, scheme.strata, 0, "stratum order", STRATUM)
        found = with_key(plan, scheme.unit, 0, "cluster order").collect()
        found = _settle_singletons(found, scheme)
        stratum = dense_rank(found[STRATUM])
        turn = arg_sort([stratum, found[KEY]])
        members, stratum = found[_MEMBERS].rechunk().gather(turn), stratum.gather(turn)
        sizes = members.list.len() if scheme.cluster else pl.ones(len(turn), pl.UInt32, eager=True)
        spans = _runs(sizes).with_columns(stratum)
        strata = _runs(stratum.rle().struct.field("len"))
        return cls(members.explode() if scheme.cluster else members, spans, strata)

    @property
    def count(self) -> int:
        """The number of clusters."""
        return self.spans.height

    def everyone(self) -> pl.DataFrame:
        """The picks that take each cluster once."""
        return pl.select(pl.int_range(self.count, dtype=pl.UInt32).alias(CLUSTER))

    def expand(self, picks: pl.DataFrame, arranged: pl.DataFrame) -> pl.DataFrame:
        """Replace each pick of a `CLUSTER` by its rows in `arranged`, which is in `order`."""
        columns = {column.name: column.rechunk() for column in picks}
        place = columns.pop(CLUSTER)
        if len(self.order) > self.count:
            first, size = (self.spans[name][place].to_numpy() for name in (FIRST, SIZE))
            pick = pl.Series(np.repeat(np.arange(len(size), dtype=np.uint32), size))
            # Unsigned sums wrap around, so a step back is a step forward.
            step = pl.Series(first + size - size.cumsum(dtype=np.uint32))[pick]
            place = step + step.to_frame().with_row_index().to_series()
            columns = {name: _repeated(column, pick) for name, column in columns.items()}
        return pl.DataFrame([*columns.values(), *(column[place] for column in arranged)])

    def heads(self, rows: pl.DataFrame) -> list[pl.Series]:
        """The columns of `rows`, the input, on the first row of each cluster."""
        first = self.order[self.spans[FIRST]]
        return [column[first] for column in rows]

    def owners(self) -> pl.Series:
        """The cluster of each place in `order`."""
        numbers = self.everyone().with_columns(pl.col(CLUSTER).alias("__owner"))
        return self.expand(numbers, pl.DataFrame())["__owner"].alias(CLUSTER)


def _repeated(column: pl.Series, pick: pl.Series) -> pl.Series:
    if column.dtype == pl.UInt32 and column.min() == column.max() and not column.has_nulls():
        return column.new_from_index(0, len(pick))
    return column[pick]


def _runs(sizes: pl.Series) -> pl.DataFrame:
    return pl.DataFrame({FIRST: sizes.cum_sum() - sizes, SIZE: sizes}).cast(pl.UInt32)


def _settle_singletons(found: pl.DataFrame, scheme: Scheme) -> pl.DataFrame:
    """Deal with the strata that have one cluster, which every replicate would repeat."""
    if scheme.singletons == "certain":
        return found
    unit = "cluster" if scheme.cluster else "row"
    if found.height == 1:
        raise DataError(f"The frame has one {unit}, and a bootstrap needs at least two.")
    sizes = found.group_by(STRATUM).agg(pl.len().alias(SIZE)).sort(SIZE, STRATUM)
    lonely = sizes.filter(pl.col(SIZE) == 1)[STRATUM]
    if lonely.is_empty():
        return found
    if scheme.singletons == "raise":
        names = found.filter(pl.col(STRATUM).is_in(lonely.implode())).sort(STRATUM)
        raise DataError(
            f"{len(lonely):,} of the strata {scheme.strata} have a single {unit}, which shows no "
            f"variance: {show(names.select(scheme.strata))}. Merge them with similar strata, pass "
            "singletons='pool' to resample them as one stratum, or pass singletons='certain' if "
            "they were certain to be in the sample."
        )
    pooled = sizes[STRATUM].head(max(len(lonely), 2))
    in_pool = pl.col(STRATUM).is_in(pooled.implode())
    return found.with_columns(
        pl.when(in_pool).then(u64(pooled[0])).otherwise(STRATUM).alias(STRATUM)
    )
