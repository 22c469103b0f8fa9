"""The `resample` verb."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import polars as pl

from polars_annot.bootstrap.clusters import CLUSTER, Clusters
from polars_annot.bootstrap.picks import RUN, SLOT, draw_picks
from polars_annot.bootstrap.scheme import (
    COPY,
    REPLICATE,
    ROW,
    Method,
    Scheme,
    Singletons,
    require_room,
)
from polars_annot.core.bridge import Frame, run, stream
from polars_annot.core.columns import Columns, Table
from polars_annot.core.errors import DataError

_ROWS_A_PART = 2**19  # few enough to stay in the cache
_PARTS_AHEAD = 8
_ADDS: dict[str, pl.DataType] = {REPLICATE: pl.UInt32(), COPY: pl.UInt32()}


def resample(
    frame: Frame,
    replicates: int = 1,
    *,
    strata: Columns | None = None,
    cluster: Columns | None = None,
    seed: int | None = None,
    method: Method = "bootknife",
    singletons: Singletons = "raise",
) -> Frame:
    """Draw whole clusters with replacement within strata; add `replicate` and `copy`.

    Each replicate draws `n_h` clusters in a stratum that has `n_h`. Replicates count from 0, and
    `copy` numbers the draws within one, so it tells two draws of a cluster apart. A replicate is
    the same in every bootstrap verb and whatever `replicates` is. With `cluster`, it does not
    depend on the order of the rows.

    Args:
        frame: The sample, in any order.
        replicates: Times the frame's rows, at most 4.29 billion.
        strata: Columns whose values form the strata. Null is a stratum of its own.
        cluster: Columns that name a cluster within its stratum. Without them each row is one.
        seed: Without one, each call differs.
        method: "classic" draws from all `n_h` clusters, which understates a variance by
            `(n_h - 1) / n_h`. "bootknife" (Hesterberg 2004) first leaves one out at random,
            which does not.
        singletons: A stratum with one cluster shows no variance, and by default is an error.
            "pool" resamples such strata as one (a single one joins the smallest other stratum).
            "certain" keeps their clusters once in each replicate.

    Examples:
        >>> df = pl.DataFrame({"school": ["a", "a", "b", "b", "c", "c"], "score": range(6)})
        >>> rows = df.annot.resample(2, cluster="school", seed=1)
        >>> rows.columns, rows.height
        (['school', 'score', 'replicate', 'copy'], 12)
    """
    table = Table(frame)
    scheme = Scheme.of(table, replicates, strata, cluster, seed, method, singletons)
    table.reserve("resample", _ADDS)
    step = lambda plan: _resample(plan, scheme)  # noqa: E731
    return run(table.frame, "resample", step, reads=scheme.reads, adds=_ADDS, hold=False)


def _resample(plan: pl.LazyFrame, scheme: Scheme) -> pl.LazyFrame:
    rows = scheme.identify(plan).collect()
    require_room(scheme.replicates * rows.height, "rows (replicates x rows)", error=DataError)
    clusters = Clusters.of(rows, scheme)
    rows = rows.drop(ROW, strict=False).rechunk()
    schema = {**rows.schema, **_ADDS}
    picks_a_part = _ROWS_A_PART * clusters.count // rows.height + 1
    # Repeating a cluster's id is quicker than fetching it from each row. Floats have two zeros.
    shared = [n for n in scheme.reads if not (schema[n].is_float() or schema[n].is_nested())]

    def parts(used: list[str]) -> Iterator[pl.DataFrame]:
        own = [name for name in rows.columns if name in used and name not in shared]
        arranged = rows.select(own)[clusters.order] if own else pl.DataFrame()
        heads = clusters.heads(rows.select(name for name in shared if name in used))

        def expand(picks: pl.DataFrame) -> pl.DataFrame:
            picks = picks.hstack([head[picks[CLUSTER]] for head in heads])
            return clusters.expand(picks, arranged)

        named = (
            part
            for _, picks in draw_picks(clusters, scheme, clusters.count)
            for part in picks.rename({RUN: REPLICATE, SLOT: COPY}).iter_slices(picks_a_part)
        )
        return _ahead(expand, named)

    # A source of batches, so that a streaming query never holds all the replicates.
    return stream(parts, schema)


def _ahead(
    make: Callable[[pl.DataFrame], pl.DataFrame], inputs: Iterable[pl.DataFrame]
) -> Iterator[pl.DataFrame]:
    """`map`, with a few results made side by side, since a gather runs on one thread."""
    waiting: deque[Future[pl.DataFrame]] = deque()
    with ThreadPoolExecutor(min(pl.thread_pool_size(), 4)) as pool:
        for item in inputs:
            waiting.append(pool.submit(make, item))
            if len(waiting) > _PARTS_AHEAD:
                yield waiting.popleft().result()
        yield from (result.result() for result in waiting)
