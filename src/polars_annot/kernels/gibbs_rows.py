"""Passes over the rows' likelihoods, one row at a time: reading them, and reports on them."""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from polars_annot.core.arrays import Array, Floats, Ints

type Singles = Array[np.float32]
type Codes = Array[np.int32]

# A likelihood this far under its row's largest changes no sum in double precision.
_NEGLIGIBLE = 1e-20


class Sparse(NamedTuple):
    """Row i holds the entries from `start[i]` to `start[i + 1]`. Its largest is 1."""

    start: Ints
    column: Codes
    value: Singles


@njit(cache=True, nogil=True, error_model="numpy")
def compress(
    start: Ints, column: Codes, value: Floats, log: bool, factor: Floats, label: Ints
) -> tuple[Sparse, Ints]:
    """Scale the columns by `factor` and each row to a largest entry of 1; drop the zeros.

    A row with a label of 0 or more keeps that bin alone. Also returns the column of each row's
    largest value as given, or -1 for a row that is no likelihood.
    """
    n_rows = len(start) - 1
    ends = np.zeros(n_rows + 1, np.intp)
    columns, values = np.empty(len(value), np.int32), np.empty(len(value), np.float32)
    best, scaled = np.empty(n_rows, np.intp), np.empty(len(factor))
    zero = -np.inf if log else 0.0
    size = 0
    for row in range(n_rows):
        first, width = start[row], start[row + 1] - start[row]
        top, best[row] = zero, -1
        for entry in range(first, first + width):
            if not zero <= value[entry] < np.inf:
                best[row] = -1
                break
            if value[entry] > top:
                top, best[row] = value[entry], column[entry]
        if label[row] >= 0:
            columns[size], values[size] = label[row], 1.0
            size += 1
        elif best[row] >= 0:
            largest = 0.0
            for place in range(width):
                given = value[first + place]
                ratio = math.exp(given - top) if log else given / top
                scaled[place] = ratio * factor[column[first + place]]
                largest = max(largest, scaled[place])
            for place in range(width):
                if scaled[place] > _NEGLIGIBLE * largest:
                    columns[size], values[size] = column[first + place], scaled[place] / largest
                    size += 1
        ends[row + 1] = size
    return Sparse(ends, columns[:size], values[:size]), best


@njit(cache=True, nogil=True, error_model="numpy")
def memberships(rows: Sparse, first: int, last: int, shares: Floats, out: Floats) -> None:
    """Add each entry's probability, averaged over the draws in `shares`, to `out`."""
    for row in range(first, last):
        for share in shares:
            scale = 1.0 / (_total(rows, row, share) * len(shares))
            for entry in range(rows.start[row], rows.start[row + 1]):
                out[entry] += rows.value[entry] * share[rows.column[entry]] * scale


@njit(cache=True, nogil=True, error_model="numpy")
def draw_labels(rows: Sparse, chosen: Ints, shares: Floats, uniform: Floats) -> Codes:
    """Draw a column for each draw in `shares` and each chosen row."""
    labels = np.empty((len(shares), len(chosen)), np.int32)
    for draw in range(len(shares)):
        for place, row in enumerate(chosen):
            left = uniform[draw, place] * _total(rows, row, shares[draw])
            for entry in range(rows.start[row], rows.start[row + 1]):
                labels[draw, place] = rows.column[entry]
                left -= rows.value[entry] * shares[draw, rows.column[entry]]
                if left < 0:
                    break
    return labels


@njit(cache=True, nogil=True, error_model="numpy")
def _total(rows: Sparse, row: int, share: Floats) -> float:
    total = 0.0
    for entry in range(rows.start[row], rows.start[row + 1]):
        total += rows.value[entry] * share[rows.column[entry]]
    return total
