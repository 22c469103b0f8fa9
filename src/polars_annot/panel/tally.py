"""Running sums for the keys that a pass has met before.

Adding a row at its key's place takes a fraction of the time of grouping it, and no more memory.
"""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import polars as pl

from polars_annot.core.arrays import np
from polars_annot.core.lookup import MOST_HASHED, PLACE, Placer, placer

_FIRST_CHUNK = 2**19


class Tally:
    """Sums by the first column of `schema`, for as many keys as can be placed quickly."""

    def __init__(self, schema: pl.Schema, *, takes_keys: bool) -> None:
        self._open, self._chunk = takes_keys, _FIRST_CHUNK
        self._schema, self._keys = schema, pl.DataFrame(schema=schema).to_series()
        self._sums: list[Any] = []
        self._placer: Placer | None = None

    def next_chunk(self, most: int) -> int:
        """How many rows to group before the next `adopt`: few at first, to learn keys early."""
        return min(self._chunk, most) if self._open else most

    def adopt(self, sums: pl.DataFrame) -> pl.DataFrame:
        """Take on the sums of new keys, and return those that cannot be held."""
        if not (self._open and sums.height):
            return sums
        present = sums.to_series().is_not_null()
        taken = present & (present.cum_sum() <= MOST_HASHED - len(self._keys))
        held = pl.concat([self.result(), _copied(sums.filter(taken))])
        keys = held.to_series().rechunk()
        if (found := placer(keys)) is None:
            self._open = False
            return sums
        self._keys, self._placer = keys, found
        self._open, self._chunk = len(keys) < MOST_HASHED, 2 * self._chunk
        # One more place takes the rows of all other keys.
        self._sums = [np.pad(column.to_numpy(), (0, 1)) for column in held[:, 1:]]
        return sums.filter(~taken)

    def sift(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Add the rows whose key is held, and return the others."""
        if self._placer is None:
            return rows
        other = len(self._keys)
        placed = self._placer(rows.lazy()).select(pl.col(PLACE).cast(pl.Int64).fill_null(other))
        place = placed.collect().to_series()
        places = place.to_numpy()

        def add(sums: Any, column: pl.Series) -> None:
            np.add.at(sums, places, column.fill_null(0).to_numpy())

        with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
            list(pool.map(add, self._sums, rows[:, 1:]))
        return _copied(rows.filter(place == other))

    def result(self) -> pl.DataFrame:
        """The keys that are held, and their sums."""
        if self._placer is None:
            return pl.DataFrame(schema=self._schema)
        return pl.DataFrame([self._keys, *(pl.Series(s[:-1]) for s in self._sums)], self._schema)


def _copied(rows: pl.DataFrame) -> pl.DataFrame:
    """Filtered text would otherwise keep that of all the rows alive."""
    return rows.with_columns(pl.col(pl.String) + "")
