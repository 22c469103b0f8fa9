"""A pass over a panel's rows: sums by key, taken a chunk at a time and merged."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from polars_annot.core.bridge import AnyFrame

UNIT = "__unit"
ENTITY = "__entity"
COUNT = "__count"

# A streaming `group_by` keeps the rows of rare keys until it ends, so its memory grows with its
# input. Chunks of this many values bound that.
_CELLS_A_CHUNK = 2**24
_ROWS_BEFORE_MERGING = 2**20


@dataclass(frozen=True)
class Sums:
    """What a pass computes. Sums over any split of the rows merge into the sums over all.

    Attributes:
        values: Named expressions to sum.
        table: A small table that is joined first, on `on`. Rows without a match are left out.
    """

    keys: Sequence[str]
    values: Sequence[pl.Expr]
    table: pl.DataFrame | None = None
    on: str = UNIT

    def over(self, events: AnyFrame) -> pl.DataFrame:
        """The sums over some of the rows."""
        plan = events.lazy()
        if self.table is not None:
            plan = plan.join(self.table.lazy(), on=self.on)
        return plan.group_by(self.keys).agg(value.sum() for value in self.values).collect()

    def merge(self, parts: Iterable[pl.DataFrame]) -> pl.DataFrame:
        """Add up results of `over`, of which there is at least one."""
        held: list[pl.DataFrame] = []
        for part in parts:
            held.append(part)
            if sum(later.height for later in held[1:]) > max(held[0].height, _ROWS_BEFORE_MERGING):
                held = [self._add(held)]
        return self._add(held) if len(held) > 1 else held[0]

    def _add(self, parts: list[pl.DataFrame]) -> pl.DataFrame:
        return pl.concat(parts).lazy().group_by(self.keys).agg(pl.all().sum()).collect()


Runner = Callable[[pl.LazyFrame, Sums], pl.DataFrame]


def run_locally(events: pl.LazyFrame, sums: Sums) -> pl.DataFrame:
    """Make the pass in this process."""

    def parts() -> Iterator[pl.DataFrame]:
        rows = max(1, _CELLS_A_CHUNK // (len(sums.values) + 3))
        chunk: list[pl.DataFrame] = []
        for batch in events.select(_columns_read(sums)).collect_batches():
            if sum(part.height for part in chunk) >= rows:
                yield sums.over(pl.concat(chunk))
                chunk = []
            chunk.append(batch)
        yield sums.over(pl.concat(chunk) if chunk else events.clear())

    return sums.merge(parts())


def _columns_read(sums: Sums) -> list[str]:
    used = {*sums.keys, *(name for value in sums.values for name in value.meta.root_names())}
    if sums.table is not None:
        used.add(sums.on)
    return [name for name in (UNIT, ENTITY, COUNT) if name in used]
