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
_GUIDE_ROWS = 4096
_OFFSET = 0.381966  # not round, so that no pick falls where two equal chances meet
_VALUES_AT_ONCE = 2**16
# Positions are rounded, so that parallel vectors tie and the last bits of a sum decide nothing.
_GRID = 1e5


def direction_order(vectors: pl.Series, pi: pl.Series, *, by_id: bool) -> Ints:
    """A sort key. With `by_id`, the rows come in the order of their ids."""
    ends = np.cumsum(pi.to_numpy())
    # The splits are found on rows picked in proportion to `pi`, which stand for the sample.
    guide = np.searchsorted(ends, (np.arange(_GUIDE_ROWS) + _OFFSET) * ends[-1] / _GUIDE_ROWS)
    points = _points(vectors, pi, guide)
    by_id = by_id and _alike_in_order(points)
    depth = math.log2(max(round(ends[-1], 6) / (_PART_BY_ID if by_id else _PART), 1))
    planes = _planes(points[guide], min(int(depth), _MOST_SPLITS))
    key = np.empty(len(points), np.intp)
    step = max(_VALUES_AT_ONCE // points.shape[1], 1)
    for start in range(0, len(points), step):
        rows = points[start : start + step]
        part = np.zeros(len(rows), np.intp)
        for level in planes[:-1]:
            part = 2 * part + (_positions(rows, level, part) > 0)
        along = start + np.arange(len(rows)) if by_id else _positions(rows, planes[-1], part)
        key[start : start + step] = part * 2**40 + along * (1 - 2 * (part & 1))
    return key


def _points(vectors: pl.Series, pi: pl.Series, guide: Ints) -> Floats:
    """One row a vector: its direction, its size, and a 1 for the offset of a plane."""
    fields = vectors.struct.unnest().select(pl.all().cast(pl.Float64).name.prefix("_"))
    length = pl.sum_horizontal(pl.all() ** 2).sqrt().clip(1e-300)
    scale = fields.select(1 / length).to_series()
    columns = fields.select(pl.all() * scale, size=pi.log(), one=1.0)
    points = columns.to_numpy(order="c", writable=True)
    if not np.isfinite(points).all():
        raise DataError(f"Column {vectors.name!r} has null or infinite values. Fill them first.")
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


def _planes(points: Floats, depth: int) -> list[Floats]:
    """For each level of the tree, the plane through each part's mean across its longest axis."""
    tilt = np.cos(np.arange(points.shape[1] - 1))  # settles ties between axes, and an axis' sign
    part, planes = np.zeros(len(points), np.intp), []
    for level in range(depth + 1):
        ends = np.cumsum(np.bincount(part, minlength=2**level))
        pieces = np.split(points[np.argsort(part.astype(np.uint8), kind="stable")], ends[:-1])
        moments = np.array([rows.T @ rows / max(len(rows), 1) for rows in pieces])
        centre = moments[:, -1, :-1]
        scatter = moments[:, :-1, :-1] - centre[:, :, None] * centre[:, None, :]
        axes = np.linalg.eigh(scatter + 1e-6 * np.outer(tilt, tilt))[1][:, :, -1]
        axes *= np.sign(axes @ tilt)[:, None]
        planes.append(_GRID * np.column_stack([axes, -(axes * centre).sum(axis=1)]))
        part = 2 * part + (_positions(points, planes[-1], part) > 0)
    return planes


def _positions(points: Floats, planes: Floats, part: Ints) -> Ints:
    """How far each point lies from its part's plane."""
    along = np.einsum("ij,ij->i", points, planes.take(part, axis=0))
    return np.asarray(np.rint(along), np.intp)
