"""The units that a draw picks from: rows, or whole clusters."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from polars_annot.core.arrays import np
from polars_annot.core.columns import reduce
from polars_annot.core.engine import plan_of
from polars_annot.core.errors import DataError
from polars_annot.core.groups import grouped
from polars_annot.core.guards import show
from polars_annot.core.ids import distinct, require_present
from polars_annot.core.random import KEY, with_key
from polars_annot.core.record import PI, Record
from polars_annot.core.seal import ROW_KEY

COUNT = "__count"
SIZE = "__size"
LEAST = "__least"
MOST = "__most"
# A sum of probabilities this close to a whole number is that number.
WHOLE = 1e-6


@dataclass(frozen=True)
class Units:
    """One row a unit, with `KEY`, `pi` and the strata.

    Attributes:
        totals: One row a stratum, sorted: `COUNT` units, and the `SIZE` (sum), `LEAST` and `MOST`
            of their `pi`.
    """

    plan: pl.LazyFrame
    strata: Sequence[str]
    totals: pl.DataFrame

    @classmethod
    def of(cls, plan: pl.LazyFrame, strata: Sequence[str], *more: pl.Expr) -> Units:
        """Total the strata in one pass, along with any further aggregates."""
        pi = pl.col(PI)
        totals = reduce(
            plan,
            strata,
            pl.len().alias(COUNT),
            pi.sum().alias(SIZE),
            pi.min().alias(LEAST),
            pi.max().alias(MOST),
            *more,
        )
        size = totals[SIZE].to_numpy()
        size = np.where((abs(size - size.round()) < WHOLE) & (size > 0.5), size.round(), size)
        return cls(
            plan,
            strata,
            totals.replace_column(totals.get_column_index(SIZE), pl.Series(SIZE, size)),
        )

    @property
    def equal_within_strata(self) -> bool:
        """Whether `pi` is one number in each stratum."""
        return self.totals[LEAST].equals(self.totals[MOST])


def with_unit_key(plan: pl.LazyFrame, record: Record) -> pl.LazyFrame:
    """Add `KEY`, the key of the row's unit, to a plan that has `ROW_KEY`."""
    if record.cluster:
        return with_key(plan, record.unit, record.seed, "cluster")
    return plan.with_columns(pl.col(ROW_KEY).alias(KEY))


def collapse(plan: pl.LazyFrame, record: Record, *aggregates: pl.Expr) -> pl.LazyFrame:
    """One row a cluster, with `KEY`, the strata, `pi` and `aggregates`."""
    require_present(plan, "cluster", record.cluster)
    pi = pl.col(PI)
    least, most = plan.select(pi.min(), pi.max().alias(MOST)).collect().row(0)
    rates = [] if least == most else [pi.min(), pi.max().alias(MOST)]
    if rates or aggregates:
        clusters = grouped(plan, record.unit, *rates, *aggregates).collect()
    else:
        clusters = distinct(plan, record.unit)
    if not rates:
        clusters = clusters.with_columns(pl.lit(least, pl.Float64).alias(PI))
    elif (mixed := clusters.filter(pi != pl.col(MOST))).height:
        raise DataError(
            "Clusters are drawn whole, so `pi` must be the same on all rows of a cluster. "
            f"It is not in {show(mixed.select(record.cluster).sort(record.cluster))}."
        )
    return plan_of(with_key(plan_of(clusters), record.unit, record.seed, "cluster").collect())
