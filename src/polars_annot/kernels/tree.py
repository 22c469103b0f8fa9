"""The tree of planes that orders a cube's walk. Node `k` has the children `2k` and `2k + 1`."""

import numpy as np
from numba import njit

from polars_annot.core.arrays import Floats, Ints


@njit(cache=True, nogil=True, error_model="numpy")
def fill_points(points: Floats, vectors: Floats, sizes: Floats) -> None:
    """From one column a vector to one row: its direction, its size, and 1 for a plane's offset."""
    for row in range(len(points)):
        length = 0.0
        for axis in range(len(vectors)):
            length += vectors[axis, row] * vectors[axis, row]
        scale = 1 / max(np.sqrt(length), 1e-300)
        for axis in range(len(vectors)):
            points[row, axis] = vectors[axis, row] * scale
        points[row, -2], points[row, -1] = sizes[row], 1.0


@njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def descend(points: Floats, planes: Floats, node: Ints, levels: int) -> Ints:
    """Move each point's `node` down so many levels. Return its distance from the last plane."""
    along = np.zeros(len(points), np.intp)
    # A level at a time within a block, since a point's next step must wait for its last.
    for start in range(0, len(points), 256):
        for _ in range(levels):
            for row in range(start, min(start + 256, len(points))):
                distance, own = 0.0, np.uintp(node[row])
                for axis in range(points.shape[1]):
                    distance += points[row, axis] * planes[own, axis]
                along[row] = np.rint(distance)
                node[row] = 2 * node[row] + (along[row] > 0)
    return along


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})
def moments(points: Floats, part: Ints, n_parts: int) -> Floats:
    """Each part's mean of the points' outer products."""
    size = points.shape[1]
    sums = np.zeros((n_parts, size, size))
    for row in range(len(points)):
        place = np.uintp(part[row])
        for first in range(size):
            value = points[row, first]
            for second in range(size):
                sums[place, first, second] += value * points[row, second]
    for own in sums:
        own /= max(own[-1, -1], 1.0)
    return sums
