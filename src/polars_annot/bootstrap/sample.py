"""A sample reduced to what its statistics need, and their values on any picks of clusters."""

from collections.abc import Iterable, Iterator
from functools import cached_property

import polars as pl
from polars.lazyframe.group_by import LazyGroupBy

from polars_annot.bootstrap.clusters import CLUSTER, Clusters
from polars_annot.bootstrap.picks import RUN, SLOT, draw_picks
from polars_annot.bootstrap.scheme import COPY, Scheme, require_room
from polars_annot.bootstrap.statistics import Statistics
from polars_annot.bootstrap.totals import Totals
from polars_annot.core.columns import sort_groups
from polars_annot.core.errors import DataError
from polars_annot.core.groups import grouped
from polars_annot.core.lookup import lookup

GROUP = "__group"
WEIGHT = "__weight"
# Replicate values held for the intervals: 1 GB of floats.
MOST_VALUES = 2**27


class Sample:
    """The input after its one pass.

    For statistics of totals a row is a cell, the totals of one group in one cluster. Otherwise it
    is a row of the input. Both are resampled in the same way, so they give the same replicates.

    Attributes:
        groups: The `by` values, sorted; a group's number is its row here.
        rows: What the statistics read, with `GROUP` if there is `by`, cluster after cluster.
        values: The names of the statistics' columns in every result.
        of_amounts: For each, whether it is made of totals of columns that are never negative.
    """

    def __init__(self, plan: pl.LazyFrame, scheme: Scheme, statistics: Statistics) -> None:
        self.scheme, self.statistics = scheme, statistics
        by = statistics.by
        self.totals = (
            None if statistics.reads_copy else Totals.of(statistics.expressions, statistics.inputs)
        )
        keys = list(dict.fromkeys([*scheme.unit, *by]))
        plan = scheme.identify(plan)
        signed = [name for name, dtype in statistics.inputs.items() if dtype.is_numeric()]
        if self.totals is None:
            kept = statistics.inputs.names()
            rows = plan.select(*dict.fromkeys([*keys, *kept])).collect()
            least = rows.select(signed)
        else:
            kept = list(self.totals.parts)
            parts = (part.alias(name) for name, part in self.totals.parts.items())
            lowest = {f"__least_{place}": pl.col(name).min() for place, name in enumerate(signed)}
            mins = (value.alias(name) for name, value in lowest.items())
            rows = grouped(plan, keys, pl.len().alias(WEIGHT), *parts, *mins).collect()
            least = rows.select(list(lowest))
        negative = {name for name, seen in zip(signed, least, strict=True) if (seen < 0).any()}
        self.of_amounts = [
            own is not None and negative.isdisjoint(own) for own in statistics.summed
        ]
        self.clusters = Clusters.of(rows, scheme)
        self.groups = sort_groups(rows.select(by).unique(), by) if by else pl.DataFrame()
        self.n_groups = max(self.groups.height, 1)
        self.values = [f"__value_{index}" for index in range(len(statistics.terms))]
        size = scheme.replicates * self.n_groups * len(self.values)
        what = "values (replicates x groups x statistics)"
        require_room(size, what, error=DataError, most=MOST_VALUES)
        if by:
            rows = lookup(rows.lazy(), self.groups.with_row_index(GROUP), by).collect()
        self._keys = [RUN, GROUP] if by else [RUN]
        self._sizes = rows.select(pl.col(f"^({GROUP}|{WEIGHT})$"))
        arranged = rows.select(*kept, *self._keys[1:])
        self.rows = arranged.rechunk().gather(self.clusters.order) if arranged.width else arranged

    def estimates(self) -> pl.DataFrame:
        """The statistics of the sample itself, one row a group."""
        zero = pl.lit(0, pl.UInt32).alias(RUN)
        picks = self.clusters.everyone().with_columns(zero, pl.col(CLUSTER).alias(SLOT))
        return self.evaluate(range(1), picks)

    def replicates(self, progress: bool) -> pl.DataFrame:
        """The statistics of each replicate."""
        n_rows = len(self.clusters.order)
        batches = draw_picks(self.clusters, self.scheme, n_rows)
        if progress:
            batches = _with_bar(batches, self.scheme.replicates)
        return pl.concat([self.evaluate(*batch) for batch in batches], rechunk=True)

    def evaluate(self, runs: range, picks: pl.DataFrame) -> pl.DataFrame:
        """One row for each `RUN` in `runs` and each `GROUP`, in that order, with the `values`."""
        copy = [pl.col(SLOT).alias(COPY)] if self.statistics.reads_copy else []
        rows = self.clusters.expand(picks.select(RUN, CLUSTER, *copy), self.rows)
        found = self._aggregate(rows.lazy().group_by(self._keys))
        found = found.with_columns(**{} if self.statistics.by else {GROUP: pl.lit(0, pl.UInt32)})
        result = found.select(RUN, GROUP, *self.values).collect()
        if result.height < len(runs) * self.n_groups:
            result = pl.concat([result, self._absent(runs, result)])
        return result.sort(RUN, GROUP)

    def cells(self) -> pl.DataFrame:
        """One row for each `GROUP` in each `CLUSTER`, with its count of input rows as `WEIGHT`."""
        cells = self.clusters.owners().to_frame()
        if self._sizes.width:
            cells = cells.hstack(self._sizes.gather(self.clusters.order))
        if not self.statistics.by:
            cells = cells.with_columns(pl.lit(0, pl.UInt32).alias(GROUP))
        if self.totals is None:
            return cells.group_by(CLUSTER, GROUP).agg(pl.len().alias(WEIGHT))
        return cells.hstack(self.rows.select(list(self.totals.parts)))

    def with_groups(self, result: pl.DataFrame) -> pl.DataFrame:
        """Add the `by` columns to a result that has `GROUP`."""
        return result.hstack(self.groups.gather(result[GROUP])) if self.groups.width else result

    def formulas(self, totals: Totals) -> list[pl.Expr]:
        """The `values` as functions of summed parts."""
        pairs = zip(totals.formulas, self.values, strict=True)
        return [formula.cast(pl.Float64).alias(name) for formula, name in pairs]

    def _aggregate(self, groups: LazyGroupBy) -> pl.LazyFrame:
        if self.totals is not None:
            sums = groups.agg(pl.col(name).sum() for name in self.totals.parts)
            return sums.with_columns(self.formulas(self.totals))
        found = groups.agg(
            expression.name.prefix(f"__{index}_")
            for index, expression in enumerate(self.statistics.expressions)
        )
        outputs = found.collect_schema().names()[-len(self.values) :]
        pairs = zip(outputs, self.values, strict=True)
        return found.with_columns(pl.col(old).cast(pl.Float64).alias(new) for old, new in pairs)

    def _absent(self, runs: range, found: pl.DataFrame) -> pl.DataFrame:
        """The rows for the groups that a replicate did not draw."""
        cell = pl.int_range(runs.start * self.n_groups, runs.stop * self.n_groups)
        grid = pl.select((cell // self.n_groups).alias(RUN), (cell % self.n_groups).alias(GROUP))
        absent = grid.cast(pl.UInt32).join(found, on=[RUN, GROUP], how="anti")
        return lookup(absent.lazy(), self._of_no_rows, []).collect()

    @cached_property
    def _of_no_rows(self) -> pl.DataFrame:
        """Each statistic of an empty group: 0 for a total, null for a mean."""
        empty = self.rows.drop(GROUP, strict=False).clear()
        if self.totals is not None:
            return empty.select(pl.all().sum()).select(self.formulas(self.totals))
        if self.statistics.reads_copy:
            empty = pl.DataFrame([pl.Series(COPY, [], pl.UInt32), *empty])
        row: list[float | None] = []
        for expression in self.statistics.expressions:
            plan = empty.lazy().select(expression.cast(pl.Float64))
            try:
                row += plan.collect().row(0)
            except pl.exceptions.PolarsError:  # such as `get(0)`: undefined, and counted as such
                row += [None] * len(plan.collect_schema())
        return pl.DataFrame([row], dict.fromkeys(self.values, pl.Float64), orient="row")


def _with_bar(
    batches: Iterable[tuple[range, pl.DataFrame]], total: int
) -> Iterator[tuple[range, pl.DataFrame]]:
    from tqdm import tqdm

    with tqdm(total=total, desc="bootstrap", unit="replicate") as bar:
        for runs, picks in batches:
            yield runs, picks
            bar.update(len(runs))
