"""A pass over a panel's rows: sums by key, taken a chunk at a time and merged."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import polars as pl
from polars.io.plugins import register_io_source

from polars_annot.core import engine
from polars_annot.core.engine import batches_of, is_small, plan_of
from polars_annot.core.groups import grouped
from polars_annot.core.lookup import matched
from polars_annot.panel.tally import Tally

UNIT = "__unit"
ENTITY = "__entity"
COUNT = "__count"
_ROW = "__row"

# A streaming `group_by` keeps the rows of rare keys until it ends, so its memory grows with its
# input. Chunks of at most this many rows and values bound that.
_ROWS_A_CHUNK = 2 * 10**7
_CELLS_A_CHUNK = 54 * 10**6
# Sums are merged in this many shares of their keys, so that no merge copies them all at once.
_SHARES = 16
_MANY_VALUES = 8
_ROWS_BEFORE_MERGING = 2**16
_ROWS_A_BATCH = 2**19


@dataclass(frozen=True)
class Sums:
    """What a pass computes. Sums over any split of the rows merge into the sums over all.

    Attributes:
        keys: Named expressions to group by. Without any, the rows of a result add up to the sums.
        values: Named expressions to sum.
        tables: Small tables that are joined first, each on its first column. Rows without a
            match are left out.
        lean: Take small chunks, to save memory where keys seldom recur.
    """

    keys: Sequence[pl.Expr]
    values: Sequence[pl.Expr]
    tables: Sequence[pl.DataFrame] = ()
    lean: bool = False

    def terms(self, events: pl.LazyFrame) -> pl.LazyFrame:
        """The keys and values of each row that counts."""
        for table in self.tables:
            events = matched(events, table, table.columns[:1])
        return events.select(*self.keys, *self.values)

    def of(self, terms: pl.LazyFrame) -> pl.DataFrame:
        """The sums of some `terms`, in one query."""
        names, n_keys = terms.collect_schema().names(), len(self.keys)
        sums = pl.col(names[n_keys:]).sum()
        return (grouped(terms, names[:n_keys], sums) if n_keys else terms.select(sums)).collect()

    def over(self, batches: Iterable[pl.DataFrame], schema: pl.Schema) -> pl.DataFrame:
        """The sums of some batches of `terms`, which stream through and are not kept."""
        keys = schema.names()[: len(self.keys)]
        # Text is grouped by a 128-bit hash, which takes half the time, and fetched afterwards.
        text = [name for name in keys if schema[name] == pl.String]
        if not text:
            return self.of(register_io_source(lambda *_: iter(batches), schema=schema))
        names: list[pl.DataFrame] = []

        def source(*_: object) -> Iterator[pl.DataFrame]:
            for batch in batches:
                names.append(batch.select(text))
                yield batch

        rows = register_io_source(source, schema=schema)
        hashes = [pl.col(name).nchash.xxh3_128() for name in text]  # type: ignore[attr-defined]
        rows = rows.with_row_index(_ROW).with_columns(hashes)
        found = rows.group_by(keys).agg(pl.exclude(*keys, _ROW).sum(), pl.col(_ROW).min()).collect()
        fetched = (pl.lit(column).gather(pl.col(_ROW)) for column in pl.concat(names))
        return plan_of(found).with_columns(fetched).drop(_ROW).collect()

    def merge(self, parts: Iterable[pl.DataFrame]) -> pl.DataFrame:
        """Add up results of `over`, of which there is at least one."""
        parts = iter(parts)
        first = next(parts)
        if (second := next(parts, None)) is None:
            return first
        schema, shares = first.schema, [[first.clear()] for _ in range(_SHARES)]
        parts = chain([first, second], parts)
        del first, second
        for part in parts:
            share = part.select(pl.first().hash() % _SHARES).to_series()
            for place, held in enumerate(shares):
                held.append(part.filter(share == place))
                later = sum(piece.height for piece in held[1:])
                if later > max(held[0].height, _ROWS_BEFORE_MERGING):
                    held[:] = [self.over(held, schema)]
        return pl.concat(self.over(shares.pop(), schema) for _ in range(_SHARES))


type Runner = Callable[[pl.LazyFrame, Sums], pl.DataFrame]


def run_locally(events: pl.LazyFrame, sums: Sums) -> pl.DataFrame:
    """Make the pass in this process."""
    terms = sums.terms(events)
    if not sums.keys or is_small(events):
        return sums.of(terms)
    schema = terms.collect_schema()
    rows = min(_CELLS_A_CHUNK // len(schema), _ROWS_A_CHUNK // (4 if sums.lean else 1))
    if len(sums.values) > _MANY_VALUES and sums.keys[0].meta.eq(pl.col(ENTITY)):
        return sums.merge(_by_shares(events, sums, rows))
    recurring = len(sums.keys) == 1 and not sums.lean
    batches = batches_of(terms, in_order=False, rows=_ROWS_A_BATCH if recurring else None)
    few = min(engine.SMALL_ROWS, rows)
    start = [pl.DataFrame(schema=schema), *_leading(batches, few)]
    if sum(batch.height for batch in start) <= few:
        return sums.of(plan_of(pl.concat(start)))
    batches, tally = chain(start[1:], batches), Tally(schema, takes_keys=recurring)
    del start

    def parts() -> Iterator[pl.DataFrame]:
        found = pl.DataFrame(schema=schema)
        for first in batches:
            found = tally.adopt(found)
            # Few sums go on into the next chunk, whose room they share. Many are merged apart.
            if found.height > rows // 8:
                yield found
                found = found.clear()
            others = map(tally.sift, chain([first], batches))
            chunk = _leading(others, tally.next_chunk(rows - 4 * found.height))
            found = sums.over(chain([found], chunk), schema)
        yield found

    return pl.concat([sums.merge(parts()), tally.result()])


def _by_shares(events: pl.LazyFrame, sums: Sums, rows: int) -> Iterator[pl.DataFrame]:
    """A chunk of many values is too short for entities to recur, unless it has only a few."""
    batches = batches_of(events, in_order=False)
    for first in chain([next(batches, events.clear().collect())], batches):
        chunk = pl.concat(_leading(chain([first], batches), _ROWS_A_CHUNK // 2))
        share = pl.col(ENTITY).hash() % (2 * chunk.height // rows + 1)
        pieces = chunk.with_columns(share.alias(_ROW)).partition_by(_ROW, include_key=False)
        yield pl.concat(sums.of(sums.terms(plan_of(piece))) for piece in pieces or [chunk])


def _leading(batches: Iterator[pl.DataFrame], rows: int) -> Iterator[pl.DataFrame]:
    """The next batches, until they pass this many rows."""
    for batch in batches:
        yield batch
        if (rows := rows - batch.height) < 0:
            return
