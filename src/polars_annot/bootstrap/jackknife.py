"""What leaving out each cluster shows: degrees of freedom, and the acceleration of BCa."""

import polars as pl

from polars_annot.bootstrap.clusters import CLUSTER, SIZE, STRATUM
from polars_annot.bootstrap.picks import RUN, SLOT, batch_size
from polars_annot.bootstrap.sample import GROUP, WEIGHT, Sample
from polars_annot.core.columns import real
from polars_annot.core.errors import DataError

TERM = "__term"
FREEDOM = "__freedom"
ACCELERATION = "__acceleration"
ALONE = "__alone"
N_CLUSTERS = "__n_clusters"
# A statistic that needs the rows is computed again for each cluster left out. "auto" pays for that
# up to this many clusters, and BCa up to this many rows in all.
FEW_CLUSTERS = 300
_MOST_ROWS = 10**10


def require_affordable(sample: Sample) -> None:
    """Refuse a jackknife that would run for many minutes."""
    work = sample.clusters.count * len(sample.clusters.order)
    if sample.totals is None and work > _MOST_ROWS:
        raise DataError(
            f"interval='bca' computes these statistics once without each cluster, {work:,} rows "
            f"in all, and the limit is {_MOST_ROWS:,}. Use interval='auto' or 'percentile'."
        )


def design_freedom(sample: Sample, cells: pl.DataFrame) -> pl.DataFrame:
    """Each `GROUP`'s `FREEDOM` from its clusters' sizes, `N_CLUSTERS`, and whether it is `ALONE`.

    This is Satterthwaite's rule with each cluster's variance taken to be its squared size. With
    equal clusters and equal strata it gives clusters minus strata.
    """
    variance, k = real(WEIGHT) ** 2, pl.len().cast(pl.Float64)
    strata = (
        _with_strata(sample, cells)
        .group_by(GROUP, STRATUM, SIZE)
        .agg(k=k, variance=variance.sum(), square=(variance**2).sum())
    )
    random, k = pl.col(SIZE) > 1, pl.col("k")
    spread = (pl.col("square") * k / (k - 1).clip(lower_bound=1)).filter(random).sum()
    freedom = pl.col("variance").filter(random).sum() ** 2 / spread
    alone = (k.sum() == 1) & random.all()
    figures = freedom.alias(FREEDOM), k.sum().alias(N_CLUSTERS), alone.alias(ALONE)
    return strata.group_by(GROUP).agg(figures).collect()


def jackknife(sample: Sample, cells: pl.DataFrame, estimates: pl.DataFrame) -> pl.DataFrame:
    """`FREEDOM` and `ACCELERATION` of each `GROUP` and `TERM`; NaN if no cluster has influence.

    A cluster's influence `u` is the fall in the statistic without it, centred in its stratum. The
    acceleration is `sum u^3 / (6 (sum u^2)^1.5)`, and the freedom is Satterthwaite's for the
    strata's shares of the variance.
    """
    without = _from_rows(sample) if sample.totals is None else _from_totals(sample, cells)
    whole = estimates.select(sample.values).gather(without[GROUP])
    falls = without.with_columns(whole[name] - without[name] for name in sample.values)
    long = _with_strata(sample, falls).unpivot(
        sample.values, index=[GROUP, STRATUM, SIZE], variable_name=TERM, value_name="fall"
    )
    # Clusters that hold none of a group have no row here and a fall of zero, so the central
    # moments come from raw ones, over the whole stratum.
    fall = pl.col("fall")
    sums = (
        long.filter(fall.is_finite() & (pl.col(SIZE) > 1))
        .group_by(GROUP, TERM, STRATUM, SIZE)
        .agg(s1=fall.sum(), s2=(fall * fall).sum(), s3=(fall * fall * fall).sum())
    )
    n, s1, s2, s3 = real(SIZE), pl.col("s1"), pl.col("s2"), pl.col("s3")
    second = (s2 - s1**2 / n).clip(lower_bound=0)
    third = s3 - 3 * s1 * s2 / n + 2 * s1**3 / n**2
    variance = second * n / (n - 1)
    freedom = variance.sum() ** 2 / (variance**2 / (n - 1)).sum()
    acceleration = third.sum() / (6 * second.sum() ** 1.5)
    shape = [freedom.alias(FREEDOM), acceleration.alias(ACCELERATION)]
    return sums.group_by(GROUP, TERM).agg(shape).collect()


def _with_strata(sample: Sample, table: pl.DataFrame) -> pl.LazyFrame:
    stratum = sample.clusters.spans[STRATUM].gather(table[CLUSTER])
    return table.hstack([stratum, sample.clusters.strata[SIZE].gather(stratum)]).lazy()


def _from_totals(sample: Sample, cells: pl.DataFrame) -> pl.DataFrame:
    assert sample.totals is not None
    rest = (pl.col(name).sum().over(GROUP) - pl.col(name) for name in sample.totals.parts)
    return cells.with_columns(rest).select(CLUSTER, GROUP, *sample.formulas(sample.totals))


def _from_rows(sample: Sample) -> pl.DataFrame:
    count = sample.clusters.count
    size = batch_size(len(sample.clusters.order), count)
    parts = []
    for start in range(0, count, size):
        runs = range(start, min(start + size, count))
        pair = pl.int_range(runs.start * count, runs.stop * count)
        picks = pl.select((pair // count).alias(RUN), (pair % count).alias(CLUSTER)).cast(pl.UInt32)
        picks = picks.filter(pl.col(RUN) != pl.col(CLUSTER))
        parts.append(sample.evaluate(runs, picks.with_columns(pl.col(CLUSTER).alias(SLOT))))
    return pl.concat(parts).rename({RUN: CLUSTER})
