"""An order of vectors that puts those with like directions side by side."""

from __future__ import annotations

import numpy as np
import polars as pl

from polars_annot.core.errors import DataError


def direction_order(vectors: pl.Series, pi: pl.Series) -> pl.Series:
    """A sort key: the position of each unit-length vector on their first principal axis."""
    matrix = vectors.struct.unnest().cast(pl.Float64).to_numpy(writable=True)
    if not np.isfinite(matrix).all():
        raise DataError(f"Column {vectors.name!r} has null or infinite values. Fill them first.")
    weight = pi.to_numpy()
    matrix /= np.maximum(np.sqrt(np.einsum("ij,ij->i", matrix, matrix)), 1e-300)[:, None]
    matrix -= weight @ matrix / weight.sum()
    axis = np.linalg.eigh((matrix.T * weight) @ matrix)[1][:, -1]
    axis *= np.sign(axis @ np.cos(np.arange(len(axis))))
    # Rounded, so that parallel vectors tie and the last bits of a float sum decide nothing.
    return pl.Series(vectors.name, np.rint(matrix @ axis * 1e5).astype(np.int32))
