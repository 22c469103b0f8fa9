"""A pass over a panel's rows: sums by key, taken a chunk at a time and merged."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import polars as pl

UNIT = "__unit"
ENTITY = "__entity"
COUNT = "__count"

# A streaming `group_by` keeps the rows of rare keys until it ends, so its memory grows with its
# input. Chunks of this many values bound that.
_CELLS_A_CHUNK = 2**23
# Sums are merged in this many shares of their keys, so that no merge copies them all at once.
_SHARES = 16
_ROWS_BEFORE_MERGING = 2**16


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

    def terms(self, events: pl.LazyFrame) -> pl.LazyFrame:
        """The keys and values of each row that counts."""
        if self.table is not None:
            events = events.join(self.table.lazy(), on=self.on, build_side="force_right")
        return events.select(*self.keys, *self.values)

    def over(self, terms: pl.DataFrame) -> pl.DataFrame:
        """The sums of some `terms`."""
        return self._add([terms])

    def _add(self, parts: list[pl.DataFrame]) -> pl.DataFrame:
        return pl.concat(parts).lazy().group_by(self.keys).agg(pl.all().sum()).collect()

    def merge(self, parts: Iterable[pl.DataFrame]) -> pl.DataFrame:
        """Add up results of `over`, of which there is at least one."""
        parts = iter(parts)
        first = next(parts)
        if (second := next(parts, None)) is None:
            return first
        shares = [[first.clear()] for _ in range(_SHARES)]
        for part in chain([first, second], parts):
            share = part.select(pl.col(self.keys[0]).hash() % _SHARES).to_series()
            for place, held in enumerate(shares):
                held.append(part.filter(share == place))
                later = sum(piece.height for piece in held[1:])
                if later > max(held[0].height, _ROWS_BEFORE_MERGING):
                    held[:] = [self._add(held)]
        return pl.concat(self._add(shares.pop()) for _ in range(_SHARES))


Runner = Callable[[pl.LazyFrame, Sums], pl.DataFrame]


def run_locally(events: pl.LazyFrame, sums: Sums) -> pl.DataFrame:
    """Make the pass in this process."""
    terms = sums.terms(events)

    def parts() -> Iterator[pl.DataFrame]:
        rows = _CELLS_A_CHUNK // (len(sums.keys) + len(sums.values)) + 1
        chunk: list[pl.DataFrame] = []
        for batch in terms.collect_batches(maintain_order=False):
            if sum(part.height for part in chunk) >= rows:
                found, chunk = sums.over(pl.concat(chunk)), []
                # Where keys recur, a chunk of several rows a key leaves less to merge.
                if rows / 4 < found.height < rows * 0.6:
                    rows = 4 * found.height
                yield found
            chunk.append(batch)
        yield sums.over(pl.concat(chunk) if chunk else terms.clear().collect())

    return sums.merge(parts())
