import numpy as np
import polars as pl
import pytest


@pytest.fixture
def blurred():
    """Makes wide likelihoods of bins b0, b1, ... measured with a normal error."""

    def make(n_rows=200, n_bins=4, error=1.0):
        rng, bins = np.random.default_rng(0), np.arange(n_bins)
        measured = rng.choice(n_bins, n_rows, p=(bins + 1) / (bins + 1).sum())
        measured = measured + error * rng.standard_normal(n_rows)
        values = np.exp(-(((measured[:, None] - bins) / error) ** 2) / 2)
        return pl.DataFrame(values, [f"b{k}" for k in bins], orient="row")

    return make
