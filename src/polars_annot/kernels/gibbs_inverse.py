"""A matrix inverse whose last bits, unlike LAPACK's, do not depend on a thread count."""

import numpy as np
from numba import njit

from polars_annot.core.arrays import Floats

_SINGULAR = 1e-8


@njit(cache=True, nogil=True, error_model="numpy")
def invert(matrix: Floats, out: Floats, definite: bool) -> bool:
    """Put the inverse in `out` by Gauss-Jordan elimination, or return False.

    With `definite` it fails unless the symmetric matrix is positive definite. Without, it fails
    if a matrix with entries of order 1 is close to singular.
    """
    n = len(matrix)
    work = np.zeros((n, 2 * n))
    for row in range(n):
        work[row, n + row] = 1.0
        for k in range(n):
            work[row, k] = matrix[row, k]
    for column in range(n):
        pivot = column
        for row in range(n if definite else column + 1, n):
            pivot = row if abs(work[row, column]) > abs(work[pivot, column]) else pivot
        size = work[pivot, column]
        if not (size > 0.0 if definite else abs(size) > _SINGULAR):
            return False
        for k in range(2 * n):
            scaled = work[pivot, k] / size
            work[pivot, k] = work[column, k]
            work[column, k] = scaled
        for row in range(n):
            if row != column:
                factor = work[row, column]
                for k in range(2 * n):
                    work[row, k] -= factor * work[column, k]
    for row in range(n):
        for k in range(n):
            out[row, k] = work[row, n + k]
    return True
