"""The `replicate_weights` verb."""

import math
from typing import Literal

import polars as pl

from polars_annot.bootstrap.clusters import CLUSTER, SIZE, STRATUM, Clusters
from polars_annot.bootstrap.picks import RUN, draw_picks
from polars_annot.bootstrap.scheme import Scheme, Singletons, require_room
from polars_annot.core.arrays import np
from polars_annot.core.bridge import Frame, run
from polars_annot.core.columns import Column, Columns, Table, real
from polars_annot.core.errors import ArgumentError, DataError
from polars_annot.core.guards import Within, check

_MOST_COLUMNS = 100_000


def replicate_weights(
    frame: Frame,
    replicates: int,
    *,
    strata: Columns | None = None,
    cluster: Columns | None = None,
    weight: Column | None = None,
    seed: int | None = None,
    method: Literal["rao-wu", "bootknife", "classic"] = "rao-wu",
    singletons: Singletons = "raise",
    prefix: str = "replicate_",
) -> Frame:
    """Add one column of weights a replicate, for tools that take replicate weights.

    The rescaled bootstrap (Rao and Wu 1988) draws `n_h - 1` of a stratum's `n_h` clusters with
    replacement. A row whose cluster is drawn `m` times gets `weight * m * n_h / (n_h - 1)`. The
    variance of a statistic is then its variance over the columns, with no further factor.

    Args:
        frame: The sample. Its rows are kept, in order.
        replicates: Columns to add: at most 100,000, and 4.29 billion values in all.
        strata: As in `resample`.
        cluster: As in `resample`.
        weight: The sampling weight. Without it, 1.
        seed: Without one, each call differs.
        method: "bootknife" and "classic" give `weight * m`, for the replicates that `resample`
            makes with that method and seed.
        singletons: As in `resample`.
        prefix: The columns are named by this and the replicate's number, from 0.

    Examples:
        >>> df = pl.DataFrame({"school": ["a", "a", "b", "b"]})
        >>> weights = df.annot.replicate_weights(50, cluster="school", seed=1)
        >>> sorted(weights["replicate_0"])
        [0.0, 0.0, 2.0, 2.0]
    """
    table = Table(frame)
    methods = ["rao-wu", "bootknife", "classic"]
    scheme = Scheme.of(
        table, replicates, strata, cluster, seed, method, singletons, methods=methods
    )
    require_room(scheme.replicates, "columns", error=ArgumentError, most=_MOST_COLUMNS)
    base = table.optional("weight", weight, numeric=True)
    if not isinstance(prefix, str):
        raise ArgumentError(f"`prefix` must be text, got {prefix!r}.")
    names = [f"{prefix}{index}" for index in range(scheme.replicates)]
    table.reserve("replicate_weights", names)
    step = lambda plan: _add_weights(plan, scheme, base, names)  # noqa: E731
    reads = scheme.reads + ([] if base is None else [base])
    adds = dict.fromkeys(names, pl.Float64())
    return run(table.frame, "replicate_weights", step, reads=reads, adds=adds, hold=False)


def _add_weights(
    plan: pl.LazyFrame, scheme: Scheme, weight: str | None, names: list[str]
) -> pl.DataFrame:
    rows = scheme.identify(plan).collect()
    require_room(len(names) * rows.height, "weights (replicates x rows)", error=DataError)
    clusters = Clusters.of(rows, scheme)
    owner = np.empty(rows.height, np.intp)
    owner[clusters.order.to_numpy()] = clusters.owners().to_numpy()
    n = clusters.strata[SIZE].gather(clusters.spans[STRATUM]).cast(pl.Float64).to_numpy()
    scale = (n / (np.maximum(n - 1, 1) if scheme.method == "rao-wu" else n))[owner]
    if weight is not None:
        check(rows.lazy(), [Within("weight", weight)])
        scale *= rows.select(real(weight)).to_series().to_numpy()
    columns = []
    for runs, picks in draw_picks(clusters, scheme, clusters.count):
        cells = picks.select((pl.col(RUN) - runs.start) * clusters.count + pl.col(CLUSTER))
        shape = len(runs), clusters.count
        times = np.bincount(cells.to_series().to_numpy(), minlength=math.prod(shape)).reshape(shape)
        # The narrowest type keeps the counts in the cache while the rows fetch them.
        times = times.astype(np.min_scalar_type(times.max()))
        for replicate, drawn in zip(runs, times, strict=True):
            columns.append(pl.Series(names[replicate], drawn.take(owner) * scale))
    return rows.hstack(columns)
