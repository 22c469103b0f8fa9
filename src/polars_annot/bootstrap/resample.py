"""The `resample` verb."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial

import polars as pl
from polars.io.plugins import register_io_source

from polars_annot.bootstrap.clusters import Clusters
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
from polars_annot.core.bridge import Frame, run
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

    def batches(
        columns: list[str] | None, predicate: pl.Expr | None, n_rows: int | None, _: int | None
    ) -> Iterator[pl.DataFrame]:
        wanted = columns or list(schema)
        used = {*wanted, *([] if predicate is None else predicate.meta.root_names())}
        source = rows.select(name for name in rows.columns if name in used)
        arranged = source[clusters.order] if source.width else source
        named = (
            part
            for _, picks in draw_picks(clusters, scheme, clusters.count)
            for part in picks.rename({RUN: REPLICATE, SLOT: COPY}).iter_slices(picks_a_part)
        )
        for part in _ahead(partial(clusters.expand, arranged=arranged), named):
            if n_rows is not None:
                part = part.head(n_rows)
                n_rows -= part.height
            part = part if predicate is None else part.filter(predicate)
            yield pl.DataFrame([part[name] for name in wanted])
            if n_rows == 0:
                return

    # A source of batches, so that a streaming query never holds all the replicates.
    return register_io_source(batches, schema=schema, is_pure=True)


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
