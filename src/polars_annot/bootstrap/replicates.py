"""The `bootstrap_replicates` verb."""

import polars as pl

from polars_annot.bootstrap.picks import RUN
from polars_annot.bootstrap.sample import Sample
from polars_annot.bootstrap.scheme import REPLICATE, Method, Scheme, Singletons
from polars_annot.bootstrap.statistics import Statistic, Statistics, result_schema
from polars_annot.core.bridge import Frame, run
from polars_annot.core.columns import Columns, Table


def bootstrap_replicates(
    frame: Frame,
    *statistics: Statistic,
    replicates: int = 1000,
    strata: Columns | None = None,
    cluster: Columns | None = None,
    by: Columns | None = None,
    seed: int | None = None,
    method: Method = "bootknife",
    singletons: Singletons = "raise",
    progress: bool = False,
) -> Frame:
    """The statistics of each replicate: `replicate`, the `by` columns, and one column a term.

    These are the values that `bootstrap` summarises, and it describes the arguments. Every
    replicate has a row for every group. A group that it did not draw has the statistic of no
    rows: 0 for a sum or a count, null for a mean.

    Examples:
        >>> df = pl.DataFrame({"y": [1.0, 2.0, 4.0, 8.0]})
        >>> values = df.annot.bootstrap_replicates(pl.col("y").mean(), replicates=200, seed=1)
        >>> values.columns, values.height
        (['replicate', 'y'], 200)
    """
    table = Table(frame)
    wanted = Statistics.of(table, statistics, by)
    scheme = Scheme.of(table, replicates, strata, cluster, seed, method, singletons)
    groups = [(name, table.schema[name]) for name in wanted.by]
    terms = [(term, pl.Float64()) for term in wanted.terms]
    gives = result_schema([(REPLICATE, pl.UInt32())], groups, terms)

    def step(plan: pl.LazyFrame) -> pl.DataFrame:
        sample = Sample(plan, scheme, wanted)
        names = dict(zip(sample.values, wanted.terms, strict=True))
        return sample.with_groups(sample.replicates(progress)).rename({RUN: REPLICATE, **names})

    reads = scheme.reads + wanted.reads
    return run(table.frame, "bootstrap_replicates", step, reads=reads, gives=gives, hold=False)
