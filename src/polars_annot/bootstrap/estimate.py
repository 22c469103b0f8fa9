"""The `bootstrap` verb."""

from typing import Literal

import polars as pl

from polars_annot.bootstrap.jackknife import (
    ACCELERATION,
    ALONE,
    FEW_CLUSTERS,
    FREEDOM,
    N_CLUSTERS,
    TERM,
    design_freedom,
    jackknife,
    require_affordable,
)
from polars_annot.bootstrap.sample import GROUP, Sample
from polars_annot.bootstrap.scheme import Method, Scheme, Singletons
from polars_annot.bootstrap.statistics import Statistic, Statistics, result_schema
from polars_annot.core.arguments import number, one_of, whole
from polars_annot.core.bridge import Frame, run
from polars_annot.core.columns import Columns, Table
from polars_annot.core.lookup import lookup

_LIMITS = ("se", "ci_low", "ci_high")
_COLUMNS = [
    ("term", pl.String()),
    *((name, pl.Float64()) for name in ("estimate", *_LIMITS)),
    ("n_undefined", pl.UInt32()),
]


def bootstrap(
    frame: Frame,
    *statistics: Statistic,
    replicates: int = 1000,
    strata: Columns | None = None,
    cluster: Columns | None = None,
    by: Columns | None = None,
    seed: int | None = None,
    level: float = 0.95,
    interval: Literal["auto", "percentile", "basic", "normal", "bca"] = "auto",
    method: Method = "bootknife",
    singletons: Singletons = "raise",
    progress: bool = False,
) -> Frame:
    """Standard errors and intervals for any Polars aggregations, by resampling clusters in strata.

    The result has the `by` columns, `term`, `estimate`, `se`, `ci_low`, `ci_high` and
    `n_undefined`: the replicates in which the statistic is null, NaN or infinite, which `se` and
    the interval leave out. These are null if the estimate is undefined, or if the group lies in
    one cluster. Clusters count as drawn with replacement: there is no finite-population correction.

    Args:
        frame: The sample, in any order.
        statistics: Aggregations that give a number, named by their outputs. They may read the
            column `copy` of `resample`. If all are arithmetic on sums, means and counts, they are
            computed from cluster totals, with no rows copied.
        replicates: Times groups and statistics, at most 134 million.
        strata: As in `resample`.
        cluster: As in `resample`.
        by: Report each group. The whole sample is resampled, so the groups' sizes vary.
        seed: Without one, each call differs.
        level: The interval's confidence.
        interval: "auto" spans the percentile interval and `estimate +- t * se`, with
            Satterthwaite's degrees of freedom and a longer side where the clusters are skewed.
            The others are too short with few clusters.
        method: As in `resample`.
        singletons: As in `resample`.
        progress: Show a progress bar.

    Examples:
        >>> df = pl.DataFrame({"school": [1, 1, 2, 2, 3, 3], "score": [3, 5, 4, 8, 6, 10]})
        >>> result = df.annot.bootstrap(pl.col("score").mean(), cluster="school", seed=1)
        >>> result.select("term", "estimate", pl.col("se").round()).row(0)
        ('score', 6.0, 1.0)
    """
    table = Table(frame)
    wanted = Statistics.of(table, statistics, by)
    whole("replicates", replicates, least=2)
    scheme = Scheme.of(table, replicates, strata, cluster, seed, method, singletons)
    level = number("level", level, high=1.0)
    one_of("interval", interval, ["auto", "percentile", "basic", "normal", "bca"])
    groups = [(name, table.schema[name]) for name in wanted.by]
    gives = result_schema(groups, _COLUMNS)

    def step(plan: pl.LazyFrame) -> pl.DataFrame:
        return _summary(Sample(plan, scheme, wanted), interval, level, progress)

    reads = scheme.reads + wanted.reads
    return run(table.frame, "bootstrap", step, reads=reads, gives=gives, hold=False)


def _summary(sample: Sample, interval: str, level: float, progress: bool) -> pl.DataFrame:
    import numpy as np

    from polars_annot.bootstrap.intervals import summarise

    if interval == "bca":
        require_affordable(sample)
    rows = _estimates(sample, interval)
    replicates = sample.replicates(progress).select(sample.values).to_numpy(order="c")
    values = replicates.reshape(sample.scheme.replicates, rows.height).T
    estimate, freedom, skew, size = (
        rows.select("estimate", FREEDOM, ACCELERATION, N_CLUSTERS).to_numpy().T
    )
    of_amounts = np.tile(sample.of_amounts, sample.n_groups)
    limits = summarise(values, estimate, interval, level, freedom, skew, size, of_amounts)
    result = rows.with_columns(
        pl.col(TERM).replace_strict(sample.values, sample.statistics.terms).alias("term"),
        pl.Series("n_undefined", (~np.isfinite(values)).sum(axis=1), pl.UInt32),
        *(
            pl.when(~pl.col(ALONE)).then(pl.Series(column, nan_to_null=True)).alias(name)
            for name, column in zip(_LIMITS, limits, strict=True)
        ),
    )
    return sample.with_groups(result)


def _estimates(sample: Sample, interval: str) -> pl.DataFrame:
    """One row a group and term, in order, with the estimate and what its interval needs."""
    estimates, cells = sample.estimates(), sample.cells()
    rows = estimates.unpivot(sample.values, index=GROUP, variable_name=TERM, value_name="estimate")
    plan = rows.sort(GROUP, maintain_order=True).lazy()
    plan = lookup(plan, design_freedom(sample, cells), [GROUP])
    freedom, acceleration = pl.col(FREEDOM).fill_nan(1.0), pl.lit(0.0)
    cheap = sample.totals is not None or sample.clusters.count <= FEW_CLUSTERS
    if interval == "bca" or (interval == "auto" and cheap):
        shape = jackknife(sample, cells, estimates).rename({FREEDOM: "__seen"}).fill_nan(None)
        plan = lookup(plan, shape, [GROUP, TERM])
        freedom = pl.min_horizontal(freedom, "__seen")
        acceleration = pl.col(ACCELERATION).fill_null(0.0)
    return plan.with_columns(
        freedom.clip(lower_bound=1.0).alias(FREEDOM), acceleration.alias(ACCELERATION)
    ).collect()
