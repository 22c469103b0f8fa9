"""Synthetic surveys in the three shapes of R's `api` samples: simple, stratified, clustered.

To renew the pinned values, from this folder:

    python surveys.py FOLDER && Rscript survey_reference.R FOLDER > survey_values.csv
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl

SHAPES = {"simple": {}, "stratified": {"strata": "kind"}, "clustered": {"cluster": "district"}}


def population(shape):
    """Every row, with `chosen`, `weight` and `fpc` for a sample of this shape."""
    # RandomState's streams never change between NumPy versions.
    rng, n = np.random.RandomState(0), 3000
    district = rng.choice(120, n, p=rng.dirichlet(np.full(120, 4.0)))
    kind = rng.choice(["a", "b", "c"], n, p=[0.7, 0.18, 0.12])
    x = (rng.uniform(5, 80, 120)[district] + rng.uniform(0, 20, n)).round(1)
    rows = pl.DataFrame(
        {
            "district": district,
            "kind": kind,
            "x": x,
            "y": (800 - 3 * x - 40 * (kind == "b") + rng.normal(0, 50, n)).round(),
            "before": (770 - 3 * x + rng.normal(0, 50, n)).round(),
            "events": rng.poisson(np.exp(1 + x / 50)),
            "flag": (rng.uniform(size=n) < 0.9 - x / 150).astype(int),
            "part": (rng.uniform(size=n) < 0.6).astype(int),
            "turn": rng.permutation(n),
        }
    )
    if shape == "clustered":
        chosen, fpc = pl.col("district") < 15, pl.col("district").n_unique()
        weight = fpc / 15
    elif shape == "stratified":
        size = pl.when(pl.col("kind") == "a").then(100).otherwise(50)
        chosen, fpc = pl.col("turn").rank().over("kind") <= size, pl.len().over("kind")
        weight = fpc / size
    else:
        chosen, fpc, weight = pl.col("turn") < 200, pl.len(), pl.len() / 200
    return rows.with_columns(chosen=chosen.cast(pl.Int8), weight=weight, fpc=fpc)


if __name__ == "__main__":
    for name in SHAPES:
        population(name).write_csv(Path(sys.argv[1]) / f"{name}.csv")
