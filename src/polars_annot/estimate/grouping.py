"""Sums by integer code, over the last axis of an array."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import polars as pl

from polars_annot.core.arrays import Array, Flags, Floats, Ints, np
from polars_annot.core.engine import plan_of
from polars_annot.core.lookup import lookup
from polars_annot.core.sorting import dense_rank

CODE = "__code"
_BLOCK = 2**15


@dataclass(frozen=True)
class Grouping:
    """`codes` puts each item in one of `size` groups."""

    codes: Ints
    size: int

    @classmethod
    def of(cls, rows: pl.DataFrame, columns: Sequence[str]) -> Grouping:
        """Group rows by their values. The numbering does not depend on the rows' order."""
        if not (columns and rows.height):
            return cls(np.zeros(rows.height, np.intp), int(not columns))
        found = cls._of_column(rows[columns[-1]])
        for name in reversed(columns[:-1]):
            outer = cls._of_column(rows[name])
            if not found.nests_in(outer):
                found = cls.of_pairs(outer, found)[0]
        return found

    @classmethod
    def whole(cls, n_items: int) -> Grouping:
        """One group, in no memory."""
        return cls(np.broadcast_to(np.intp(0), n_items), 1)

    @classmethod
    def _of_column(cls, column: pl.Series) -> Grouping:
        if column.dtype.is_integer() and not column.has_nulls():
            low, high = cast(tuple[int, int], (column.min(), column.max()))
            if max(-low, high) < 2**61:
                numbers = column.cast(pl.Int64).to_numpy()
                return cls.of_numbers(numbers - low if low else numbers, high - low + 1)[0]
        codes = dense_rank(column, nulls_last=True).cast(pl.Int64).to_numpy()
        return cls(codes, int(codes.max()) + 1)

    @classmethod
    def of_numbers(cls, numbers: Ints, limit: int) -> tuple[Grouping, Ints]:
        """Group whole numbers under `limit`. Also return each group's number."""
        if limit > 4 * len(numbers):
            found, codes = np.unique(numbers, return_inverse=True)
            return cls(codes, len(found)), found
        whole = cls(numbers, limit)
        found = np.flatnonzero(whole.counts)
        if len(found) == limit:
            return whole, found
        return cls((np.cumsum(whole.counts > 0) - 1)[numbers], len(found)), found

    def nests_in(self, outer: Grouping) -> bool:
        """Whether each of these groups lies within one of `outer`."""
        own = outer.codes[self.members]
        # A block at a time stays in the cache, and the first mismatch ends the search.
        blocks = (slice(start, start + _BLOCK) for start in range(0, len(self.codes), _BLOCK))
        return all((own.take(self.codes[part]) == outer.codes[part]).all() for part in blocks)

    @cached_property
    def members(self) -> Ints:
        """One item of each group."""
        members = np.zeros(self.size, np.intp)
        members[self.codes] = np.arange(len(self.codes))
        return members

    @classmethod
    def of_pairs(cls, first: Grouping, second: Grouping) -> tuple[Grouping, Ints, Ints]:
        """Group by both. Also return each pair's code in `first` and in `second`."""
        if second.size == 1:
            return first, np.arange(first.size), np.zeros(first.size, np.intp)
        both, pairs = cls.of_numbers(
            first.codes * second.size + second.codes, first.size * second.size
        )
        return both, pairs // second.size, pairs % second.size

    @cached_property
    def counts(self) -> Ints:
        """The items in each group."""
        if self.size == 1:
            return np.array([len(self.codes)])
        return np.bincount(self.codes, minlength=self.size)

    def count(self, flags: Flags) -> Ints:
        """The flagged items in each group."""
        if self.size == 1:
            return np.array([np.count_nonzero(flags)])
        return np.bincount(self.codes[flags], minlength=self.size)

    def sum(self, values: Floats | Flags) -> Floats:
        """Each group's sum."""
        if self.size == 1:
            return np.asarray(values.sum(axis=-1, keepdims=True, dtype=float))
        result: Floats = np.empty((*values.shape[:-1], self.size))
        for index in np.ndindex(values.shape[:-1]):
            result[index] = np.bincount(self.codes, values[index], self.size)
        return result

    def max(self, values: Floats) -> Floats:
        """Each group's largest value, or 0 if that is larger."""
        if self.size == 1:
            return np.asarray(values.max(axis=-1, keepdims=True, initial=0.0))
        result: Floats = np.zeros((*values.shape[:-1], self.size))
        for index in np.ndindex(values.shape[:-1]):
            np.maximum.at(result[index], self.codes, values[index])
        return result

    def mean(self, values: Floats, weights: Floats) -> Floats:
        """Each group's weighted mean, or 0 where it has no weight."""
        return divide(self.sum(values * weights), self.sum(weights))

    def spread[Value: np.generic](self, totals: Array[Value]) -> Array[Value]:
        """Each item's value of its group, in a shape that broadcasts against the items."""
        return totals if self.size == 1 else np.take(totals, self.codes, axis=-1)

    def grams(self, matrix: Floats) -> Floats:
        """Each group's `M'M`, for a matrix with one row an item."""
        ordered = matrix[np.argsort(self.codes, kind="stable")] if self.size > 1 else matrix
        return np.array([part.T @ part for part in np.split(ordered, np.cumsum(self.counts)[:-1])])


def positions(rows: pl.DataFrame, keys: pl.DataFrame) -> Ints:
    """Where each row's values stand in `keys`, or -1."""
    if not keys.width:
        return np.zeros(rows.height, np.intp)
    found = lookup(plan_of(rows).select(keys.columns), keys.with_row_index(CODE), keys.columns)
    return found.select(pl.col(CODE).cast(pl.Int64).fill_null(-1)).collect().to_series().to_numpy()


def divide(top: Floats, bottom: Floats, otherwise: float = 0.0) -> Floats:
    """`top / bottom`, or `otherwise` where `bottom` is zero."""
    if np.all(bottom):
        return np.asarray(top / bottom)
    result = np.full(np.broadcast(top, bottom).shape, otherwise)
    np.divide(top, bottom, out=result, where=bottom != 0)
    return result
