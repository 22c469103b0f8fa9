"""An order of vectors that puts like ones side by side, found without any label.

Entities whose influence points the same way, and is of the same size, are used by the same kind
of units and tend to share labels. They are split again and again across their longest axis.
Ids often carry meaning too (product families, serial numbers). If neighbours by id are alike,
the splitting stops early and the ids order each part.
"""

import math

import numpy as np
import polars as pl

from polars_annot.core.arrays import Floats, Ints
from polars_annot.core.errors import DataError
from polars_annot.kernels.tree import descend, fill_points, moments

_SIZE_WEIGHT = 0.4
# The least expected sample in a part, where ids carry meaning and where they do not.
_PART_BY_ID, _PART = 40, 6
_MOST_SPLITS = 6
_GUIDE_ROWS = 4096
_OFFSET = 0.381966  # not round, so that no pick falls where two equal chances meet
# Positions are rounded, so that parallel vectors tie and the last bits of a sum decide nothing.
_GRID = 1e5


def direction_order(vectors: pl.Series, pi: pl.Series, *, by_id: bool) -> tuple[Ints, Ints]:
    """Two sort keys. With `by_id`, the rows come in the order of their ids."""
    ends = np.cumsum(pi.to_numpy())
    # The splits are found on rows picked in proportion to `pi`, which stand for the sample.
    guide = np.searchsorted(ends, (np.arange(_GUIDE_ROWS) + _OFFSET) * ends[-1] / _GUIDE_ROWS)
    points = _points(vectors, pi, guide)
    by_id = by_id and _alike_in_order(points)
    depth = math.log2(max(round(ends[-1], 6) / (_PART_BY_ID if by_id else _PART), 1))
    depth = min(int(depth), _MOST_SPLITS)
    planes = _planes(points[guide], depth)
    node = np.ones(len(points), np.intp)
    along = descend(points, planes, node, depth + 1)
    part = node // 2 - 2**depth
    return part, (np.arange(len(points)) if by_id else along) * (1 - 2 * (part & 1))


def _points(vectors: pl.Series, pi: pl.Series, guide: Ints) -> Floats:
    """One row a vector, with its size weighed against its direction."""
    fields = np.array([field.cast(pl.Float64).to_numpy() for field in vectors.struct.unnest()])
    if not np.isfinite(fields).all():
        raise DataError(f"Column {vectors.name!r} has null or infinite values. Fill them first.")
    points = np.empty((len(pi), len(fields) + 2))
    fill_points(points, fields, np.log(pi.to_numpy()))
    spread = points[guide].var(axis=0)
    if spread[-2] > 1e-12:
        points[:, -2] *= _SIZE_WEIGHT * math.sqrt(max(spread[:-2].sum(), 1e-4) / spread[-2])
    return points


def _alike_in_order(points: Floats) -> bool:
    """Whether neighbours correlate by clearly more than chance."""
    pairs = np.arange(0, len(points) - 1, len(points) // 2**13 + 1)
    if not len(pairs):
        return False
    steps = ((points[pairs + 1] - points[pairs]) ** 2).sum() / len(pairs) / 2
    return bool(steps < (1 - 0.03 - 3 / math.sqrt(len(pairs))) * points[pairs].var(axis=0).sum())


def _planes(points: Floats, depth: int) -> Floats:
    """For each node of the tree, the plane through its points' mean across their longest axis."""
    tilt = np.cos(np.arange(points.shape[1] - 1))  # settles ties between axes, and an axis' sign
    node, planes = np.ones(len(points), np.intp), np.zeros((2 ** (depth + 1), points.shape[1]))
    for first in (2**level for level in range(depth + 1)):
        products = moments(points, node - first, first)
        centre = products[:, -1, :-1]
        scatter = products[:, :-1, :-1] - centre[:, :, None] * centre[:, None, :]
        axes = np.linalg.eigh(scatter + 1e-6 * np.outer(tilt, tilt))[1][:, :, -1]
        axes *= np.sign(axes @ tilt)[:, None]
        planes[first : 2 * first] = _GRID * np.column_stack([axes, -(axes * centre).sum(axis=1)])
        descend(points, planes, node, 1)
    return planes
