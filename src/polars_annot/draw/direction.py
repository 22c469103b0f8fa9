"""An order of vectors that puts like ones side by side, found without any label.

Entities whose influence points the same way, and is of the same size, are used by the same kind
of units and tend to share labels. They are split again and again across their longest axis.
Ids often carry meaning too (product families, serial numbers). If neighbours by id are alike,
the splitting stops early and the ids order each part.
"""

from __future__ import annotations

import math

import numpy as np
import polars as pl

from polars_annot.core.arrays import Floats, Ints
from polars_annot.core.errors import DataError

_SIZE_WEIGHT = 0.4
# The least expected sample in a part, where ids carry meaning and where they do not.
_PART_BY_ID, _PART = 40, 6
_MOST_SPLITS = 6
_ROWS_FOR_AXIS = 4096
# Positions are rounded, so that parallel vectors tie and the last bits of a sum decide nothing.
_GRID = 1e5


def direction_order(vectors: pl.Series, pi: pl.Series, *, by_id: bool) -> Ints:
    """A sort key. With `by_id`, the rows come in the order of their ids."""
    weight = pi.to_numpy()
    points = _points(vectors, weight)
    by_id = by_id and _alike_in_order(points)
    depth = math.log2(max(round(weight.sum(), 6) / (_PART_BY_ID if by_id else _PART), 1))
    parts = [np.arange(len(weight))]
    for _ in range(min(int(depth), _MOST_SPLITS)):
        sides = [(part, _positions(points, weight, part) <= 0) for part in parts]
        parts = [half for part, low in sides for half in (part[low], part[~low]) if len(half)]
    key = np.empty(len(weight), np.intp)
    for place, part in enumerate(parts):
        along = part if by_id else _positions(points, weight, part)
        key[part] = place * 2**40 + (-along if place % 2 else along)
    return key


def _points(vectors: pl.Series, pi: Floats) -> Floats:
    """One row a vector: its direction, then its size."""
    fields = vectors.struct.unnest().cast(pl.Float64).with_columns(__size=pl.Series(np.log(pi)))
    points = fields.to_numpy(order="c", writable=True)
    if not np.isfinite(points).all():
        raise DataError(f"Column {vectors.name!r} has null or infinite values. Fill them first.")
    directions = points[:, :-1]
    directions /= np.maximum(np.sqrt(np.einsum("ij,ij->i", directions, directions)), 1e-300)[
        :, None
    ]
    spread = np.diag(_scatter(points, pi, np.arange(len(pi)))[1])
    if spread[-1] > 1e-12:
        points[:, -1] *= _SIZE_WEIGHT * math.sqrt(max(spread[:-1].sum(), 1e-4) / spread[-1])
    return points


def _alike_in_order(points: Floats) -> bool:
    """Whether neighbours correlate by clearly more than chance."""
    pairs = np.arange(0, len(points) - 1, len(points) // 2**16 + 1)
    if not len(pairs):
        return False
    steps = ((points[pairs + 1] - points[pairs]) ** 2).sum() / len(pairs) / 2
    return bool(steps < (1 - 0.03 - 3 / math.sqrt(len(pairs))) * points[pairs].var(axis=0).sum())


def _scatter(points: Floats, weight: Floats, part: Ints) -> tuple[Floats, Floats]:
    """The weighted mean and covariance of a part, from some of its rows if it is large."""
    rows = part[:: len(part) // _ROWS_FOR_AXIS + 1]
    share = weight[rows] / weight[rows].sum()
    centre = share @ points[rows]
    centred = points[rows] - centre
    return centre, (centred.T * share) @ centred


def _positions(points: Floats, weight: Floats, part: Ints) -> Ints:
    """Where the part's rows lie along its longest axis."""
    centre, scatter = _scatter(points, weight, part)
    tilt = np.cos(np.arange(len(centre)))  # settles ties between axes, and the axis' sign
    axis = np.linalg.eigh(scatter + 1e-6 * np.outer(tilt, tilt))[1][:, -1]
    axis *= np.sign(axis @ tilt)
    along: Floats = np.take(points, part, axis=0) @ axis - centre @ axis
    return np.asarray(np.rint(along * _GRID), np.intp)
