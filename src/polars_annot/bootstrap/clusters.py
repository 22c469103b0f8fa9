"""Rows laid out so that each cluster is a run of rows and each stratum a run of clusters."""

from dataclasses import dataclass

import polars as pl

from polars_annot.bootstrap.scheme import Scheme
from polars_annot.core.arrays import Ints, np
from polars_annot.core.engine import plan_of
from polars_annot.core.errors import DataError
from polars_annot.core.guards import require_rows, show
from polars_annot.core.ids import require_present
from polars_annot.core.random import KEY, with_key
from polars_annot.core.sorting import arg_sort, dense_rank

CLUSTER = "__cluster"
STRATUM = "__stratum"
FIRST = "__first"
SIZE = "__size"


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
        # Keys sort alike whatever the ids' dtype. The values of a String and an Enum do not.
        plan = with_key(plan_of(rows), scheme.strata, 0, "stratum order", STRATUM)
        stratum, key = (
            with_key(plan, scheme.unit, 0, "cluster order").select(STRATUM, KEY).collect()
        )
        stratum = dense_rank(stratum)
        found = cls._sorted(stratum, key)
        pool = _pool(found, rows, scheme)
        return cls._sorted(dense_rank(stratum.replace(pool, pool[0])), key) if pool else found

    @classmethod
    def _sorted(cls, stratum: pl.Series, key: pl.Series) -> Clusters:
        """From each row's stratum, numbered from 0, and the key of its cluster."""
        order = arg_sort([stratum, key])
        keys = key.to_numpy()[order]
        first = np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))
        own = stratum.to_numpy()[order[first]]
        spans = _runs(np.diff(first, append=len(order))).with_columns(pl.Series(STRATUM, own))
        return cls(pl.Series(order.astype(np.uint32)), spans, _runs(np.bincount(own)))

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


def _runs(sizes: Ints) -> pl.DataFrame:
    return pl.DataFrame({FIRST: sizes.cumsum() - sizes, SIZE: sizes}).cast(pl.UInt32)


def _pool(found: Clusters, rows: pl.DataFrame, scheme: Scheme) -> list[int]:
    """The strata to resample as one: those of one cluster, which every replicate would repeat."""
    sizes = found.strata[SIZE].to_numpy()
    lonely = np.flatnonzero(sizes == 1)
    if scheme.singletons == "certain" or not len(lonely):
        return []
    unit = "cluster" if scheme.cluster else "row"
    if found.count == 1:
        raise DataError(f"The frame has one {unit}, and a bootstrap needs at least two.")
    if scheme.singletons == "raise":
        names = pl.DataFrame(found.heads(rows.select(scheme.strata)))[found.strata[FIRST][lonely]]
        raise DataError(
            f"{len(lonely):,} of the strata {scheme.strata} have a single {unit}, which shows no "
            f"variance: {show(names)}. Merge them with similar strata, pass "
            "singletons='pool' to resample them as one stratum, or pass singletons='certain' if "
            "they were certain to be in the sample."
        )
    pool: list[int] = np.argsort(sizes, kind="stable")[: max(len(lonely), 2)].tolist()
    return pool
