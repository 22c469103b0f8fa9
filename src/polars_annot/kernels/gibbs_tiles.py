"""The likelihood as tiles, and the passes that the sampler makes over them.

A tile is up to `HEIGHT` similar rows, stored a column at a time, with only the columns that one
of them uses. Every inner loop then runs along rows and is vectorised, for dense and for sparse
input alike. A tile is at least a third full, so memory follows the non-zeros.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.random import Generator

from polars_annot.core.arrays import Flags, Floats, Ints
from polars_annot.kernels.gibbs_random import multinomial
from polars_annot.kernels.gibbs_rows import Singles, Sparse

HEIGHT = 256
_PADDING = 3
_FACTORS = 8  # row totals multiplied before one logarithm


class Tiles(NamedTuple):
    """Tile t has the rows, columns and values from its entry in each `*_start` to the next."""

    row_start: Ints
    column_start: Ints
    value_start: Ints
    weighted: Flags
    column: Ints
    value: Singles
    weight: Floats


@njit(cache=True, nogil=True, error_model="numpy")
def pack(rows: Sparse, order: Ints, weight: Floats, n_bins: int) -> Tiles:
    """Tile the rows in `order`, whose weights are `weight`."""
    n = len(order)
    row_start, column_start = np.zeros(n + 1, np.intp), np.zeros(n + 1, np.intp)
    value_start, weighted = np.zeros(n + 1, np.intp), np.zeros(n + 1, np.bool_)
    seen = np.zeros(n_bins, np.intp)  # the last tile, counted from 1, that used each column
    n_tiles = place = 0
    while place < n:
        weighted[n_tiles] = weight[place] != 1
        height = width = filled = 0
        while place < n and height < HEIGHT and (weight[place] != 1) == weighted[n_tiles]:
            used = rows.column[rows.start[order[place]] : rows.start[order[place] + 1]]
            wider = width
            for column in used:
                wider += seen[column] <= n_tiles
            if wider * (height + 1) > _PADDING * (filled + len(used)):
                break
            for column in used:
                seen[column] = n_tiles + 1
            height, width, filled, place = height + 1, wider, filled + len(used), place + 1
        n_tiles += 1
        row_start[n_tiles] = place
        column_start[n_tiles] = column_start[n_tiles - 1] + width
        value_start[n_tiles] = value_start[n_tiles - 1] + width * height

    columns = np.zeros(column_start[n_tiles], np.intp)
    values = np.zeros(value_start[n_tiles], np.float32)
    slot = np.zeros(n_bins, np.intp)  # each column's last place in `columns`, counted from 1
    size = 0
    for tile in range(n_tiles):
        height = row_start[tile + 1] - row_start[tile]
        for offset in range(height):
            row = order[row_start[tile] + offset]
            for entry in range(rows.start[row], rows.start[row + 1]):
                column = rows.column[entry]
                if slot[column] <= column_start[tile]:
                    columns[size] = column
                    size += 1
                    slot[column] = size
                line = slot[column] - 1 - column_start[tile]
                values[value_start[tile] + line * height + offset] = rows.value[entry]
    # Copies, so that the arrays sized for one tile a row are freed.
    row_start, column_start = row_start[: n_tiles + 1].copy(), column_start[: n_tiles + 1].copy()
    value_start, weighted = value_start[: n_tiles + 1].copy(), weighted[:n_tiles].copy()
    return Tiles(row_start, column_start, value_start, weighted, columns, values, weight)


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract"})
def _totals(values: Singles, columns: Ints, share: Floats, total: Floats) -> None:
    """Each row's sum of likelihood times share, for one tile."""
    height, width = len(total), len(columns)
    for row in range(height):
        total[row] = 0.0
    # Four columns at a time, or storing `total` would be the bottleneck.
    for line in range(0, width - 3, 4):
        a, b = values[line * height :], values[(line + 1) * height :]
        c, d = values[(line + 2) * height :], values[(line + 3) * height :]
        p, q = share[columns[line]], share[columns[line + 1]]
        r, s = share[columns[line + 2]], share[columns[line + 3]]
        for row in range(height):
            total[row] = total[row] + a[row] * p + b[row] * q + c[row] * r + d[row] * s
    for line in range(width - width % 4, width):
        a, p = values[line * height :], share[columns[line]]
        for row in range(height):
            total[row] += a[row] * p


@njit(cache=True, nogil=True, error_model="numpy")
def _open(
    tiles: Tiles, tile: int, share: Floats, space: Floats
) -> tuple[Singles, Ints, Floats, Floats]:
    """A tile's values, columns and weights, and its rows' totals, which are put in `space`."""
    values = tiles.value[tiles.value_start[tile] :]
    columns = tiles.column[tiles.column_start[tile] : tiles.column_start[tile + 1]]
    weight = tiles.weight[tiles.row_start[tile] : tiles.row_start[tile + 1]]
    total = space[: len(weight)]
    _totals(values, columns, share, total)
    return values, columns, weight, total


@njit(cache=True, nogil=True, error_model="numpy")
def log_likelihood(tiles: Tiles, share: Floats) -> float:
    """The sum over rows of weight times the log of the row's total."""
    space = np.empty(HEIGHT)
    result = 0.0
    for tile in range(len(tiles.row_start) - 1):
        _, _, weight, total = _open(tiles, tile, share, space)
        grouped = 0 if tiles.weighted[tile] else len(total) // _FACTORS
        for group in range(grouped):
            product = 1.0
            for factor in range(_FACTORS):
                product *= total[np.uintp(group * _FACTORS + factor)]
            result += math.log(product)
        for row in range(grouped * _FACTORS, len(total)):
            result += weight[row] * math.log(total[row])
    return result


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract"})
def draw_counts(rng: Generator, tiles: Tiles, share: Floats, counts: Floats) -> None:
    """Draw a bin for every row, and add the bins' counts to `counts`."""
    space, mass, drawn = np.empty(HEIGHT), np.empty(len(share)), np.empty(len(share))
    for tile in range(len(tiles.row_start) - 1):
        values, columns, weight, left = _open(tiles, tile, share, space)
        height, width = len(left), len(columns)
        if tiles.weighted[tile]:
            for row in range(height):
                for line in range(width):
                    mass[line] = values[line * height + row] * share[columns[line]]
                multinomial(rng, weight[row], mass[:width], drawn)
                for line in range(width):
                    counts[columns[line]] += drawn[line]
            continue
        # Only counts are needed: a column takes the rows whose uniform it uses up.
        for row in range(height):
            left[row] *= rng.random()
        waiting = height
        for line in range(width - 1):
            a, p = values[line * height :], share[columns[line]]
            still = 0
            for row in range(height):
                rest = left[row] - a[row] * p
                left[row] = rest
                still += rest >= 0.0
            counts[columns[line]] += waiting - still
            waiting = still
            if waiting == 0:
                break
        counts[columns[width - 1]] += waiting


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})
def derivatives(tiles: Tiles, share: Floats, second: bool) -> tuple[Floats, Floats]:
    """The log-likelihood's gradient and, with `second`, minus its Hessian."""
    n_bins = len(share)
    size = n_bins if second else 0
    gradient, curvature = np.zeros(n_bins), np.zeros((size, size))
    space, scaled = np.empty(HEIGHT), np.empty(HEIGHT)
    for tile in range(len(tiles.row_start) - 1):
        values, columns, weight, inverse = _open(tiles, tile, share, space)
        height = len(inverse)
        for row in range(height):
            inverse[row] = 1.0 / inverse[row]
        for line in range(len(columns)):
            a, total = values[line * height :], 0.0
            for row in range(height):
                term = weight[row] * a[row] * inverse[row]
                scaled[row] = term * inverse[row]
                total += term
            gradient[columns[line]] += total
            for other in range(line + 1 if second else 0):
                b, total = values[other * height :], 0.0
                for row in range(height):
                    total += scaled[row] * b[row]
                curvature[columns[line], columns[other]] += total
                if other != line:
                    curvature[columns[other], columns[line]] += total
    return gradient, curvature
