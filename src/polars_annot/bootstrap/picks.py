"""Which clusters each replicate draws.

Draw `i` of replicate `r` is a hash of the seed and `r * clusters + i`. It therefore depends neither
on the number of replicates nor on how they are split into batches.
"""

from collections.abc import Iterator

import polars as pl

from polars_annot.bootstrap.clusters import CLUSTER, FIRST, SIZE, STRATUM, Clusters
from polars_annot.bootstrap.scheme import Scheme
from polars_annot.core.engine import plan_of
from polars_annot.core.random import KEY, salt, u64, with_mixed

RUN = "__replicate"
SLOT = "__slot"
# Rows made at a time: enough to hide the fixed cost of a query, few enough to keep memory flat.
BATCH_ROWS = 2**20
_COUNTER = "__counter"
_LEFT_OUT = "__left_out"


def batch_size(n_rows: int, replicates: int) -> int:
    """The replicates to make at a time, if each takes so many rows."""
    return max(1, min(replicates, BATCH_ROWS // n_rows))


def draw_picks(
    clusters: Clusters, scheme: Scheme, n_rows: int
) -> Iterator[tuple[range, pl.DataFrame]]:
    """Yield batches of replicates with their picks: one row a draw, `RUN`, `SLOT` and `CLUSTER`.

    `n_rows` is how many rows the caller makes of one replicate at once.
    """
    size = batch_size(n_rows, scheme.replicates)
    slots = _slots(clusters, scheme.method, size)
    each = slots.height // size
    strata = _repeat(clusters.strata.select(pl.col(SIZE).cast(pl.UInt64)), size)
    n_strata = clusters.strata.height
    for start in range(0, scheme.replicates, size):
        batch = range(start, min(start + size, scheme.replicates))
        used = slots.head(len(batch) * each)
        pick = _below(SIZE)
        if scheme.method == "bootknife":
            omit = _keyed(strata, start * n_strata, salt(scheme.seed, "leave out"))
            left_out = omit.select(_below(SIZE).alias(_LEFT_OUT)).collect().rechunk()
            used = used.hstack([left_out.to_series()[used[STRATUM]]])
        plan = _keyed(used, start * clusters.count, salt(scheme.seed, "resample"))
        plan = plan.with_columns(pick.alias(CLUSTER))
        pick = pl.col(CLUSTER)
        if scheme.method == "bootknife":
            # A pick among n - 1 steps over the cluster left out. A lone cluster has none to choose.
            pick += ((pick >= pl.col(_LEFT_OUT)) & pl.col("__others")).cast(pl.UInt32)
        yield batch, plan.select(pl.col(RUN) + start, SLOT, pick + pl.col(FIRST)).collect()


def _slots(clusters: Clusters, method: str, size: int) -> pl.DataFrame:
    """One row a draw of `size` replicates, with the `SIZE` of the set that it picks from."""
    stratum = clusters.spans.select(STRATUM)
    slots = stratum.hstack(clusters.strata.gather(stratum[STRATUM])).with_row_index(SLOT)
    n = pl.col(SIZE).cast(pl.UInt64)
    slots = slots.with_columns(n - 1 if method == "bootknife" else n, __others=n > 1)
    slots = _repeat(slots, size).with_columns(
        pl.col(STRATUM) + pl.col(RUN) * clusters.strata.height
    )
    if method == "rao-wu":
        slots = slots.filter((pl.col(SLOT) > pl.col(FIRST)) | ~pl.col("__others"))
    return slots.rechunk()


def _repeat(table: pl.DataFrame, times: int) -> pl.DataFrame:
    counter = pl.int_range(table.height * times, dtype=pl.UInt64, eager=True).alias(_COUNTER)
    run = (counter // table.height).cast(pl.UInt32).alias(RUN)
    return table.gather(counter % table.height).hstack([counter, run])


def _keyed(table: pl.DataFrame, offset: int, stream: int) -> pl.LazyFrame:
    return with_mixed(plan_of(table), pl.col(_COUNTER) + u64((stream + offset) % 2**64))


def _below(limit: str) -> pl.Expr:
    """A whole number under the column `limit`, from the key's high half, with no division."""
    return (pl.col(KEY) // u64(2**32) * pl.col(limit) // u64(2**32)).cast(pl.UInt32)
