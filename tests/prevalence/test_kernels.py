import numpy as np
import pytest
from scipy import stats

from polars_annot.kernels.gibbs_inverse import invert
from polars_annot.kernels.gibbs_random import binomial, poisson
from polars_annot.kernels.gibbs_rows import compress
from polars_annot.kernels.gibbs_tiles import derivatives, draw_counts, log_likelihood, pack


def assert_follows(drawn, law):
    edges = np.unique(law.ppf(np.linspace(0.02, 0.98, 20)))
    edges = edges[law.cdf(edges) < 0.999]
    counts = np.bincount(np.searchsorted(edges, drawn), minlength=len(edges) + 1)
    assert stats.chisquare(counts, np.diff([0, *law.cdf(edges), 1]) * len(drawn)).pvalue > 1e-4


@pytest.mark.parametrize(("n", "p"), [(5, 0.3), (17, 0.5), (40, 0.97), (1e4, 3e-4), (1e10, 0.6)])
def test_binomial(n, p):
    rng = np.random.default_rng(0)
    assert_follows([binomial(rng, float(n), p) for _ in range(5000)], stats.binom(int(n), p))


@pytest.mark.parametrize("mean", [0.4, 15.0, 17.0, 300.0, 1e8])
def test_poisson(mean):
    rng = np.random.default_rng(0)
    assert_follows([poisson(rng, mean) for _ in range(5000)], stats.poisson(mean))


def tiled(density, n_rows=700, n_bins=41):
    rng = np.random.default_rng(0)
    values = rng.random((n_rows, n_bins)) * (rng.random((n_rows, n_bins)) < density)
    values[np.arange(n_rows), rng.integers(n_bins, size=n_rows)] = 1
    weight = np.where(np.arange(n_rows) < 600, 1.0, rng.integers(1, 60, n_rows))
    start, column = np.arange(n_rows + 1) * n_bins, np.tile(np.arange(n_bins), n_rows)
    rows, _ = compress(
        start, column.astype(np.int32), values.ravel(), False, np.ones(n_bins), np.full(n_rows, -1)
    )
    return (
        pack(rows, np.arange(n_rows), weight, n_bins),
        values,
        weight,
        rng.dirichlet([2] * n_bins),
    )


@pytest.mark.parametrize("density", [0.03, 0.3, 1])
def test_tiles_agree_with_dense_algebra(density):
    tiles, values, weight, share = tiled(density)
    assert len(tiles.value) <= 3 * np.count_nonzero(values)
    assert log_likelihood(tiles, share) == pytest.approx(weight @ np.log(values @ share), rel=1e-7)
    scaled = values / (values @ share)[:, None]
    gradient, curvature = derivatives(tiles, share, True)
    assert gradient == pytest.approx(weight @ scaled, rel=1e-6)
    assert curvature == pytest.approx(scaled.T * weight @ scaled, rel=1e-6)

    rng, counts, r = np.random.default_rng(1), np.zeros(len(share)), scaled * share
    for _ in range(300):
        draw_counts(rng, tiles, share, counts)
    assert counts.sum() == 300 * weight.sum()
    assert (abs(counts - 300 * weight @ r) < 4.5 * np.sqrt(300 * weight @ (r * (1 - r)))).all()


def test_inverse():
    matrix, out = np.random.default_rng(0).random((6, 6)), np.empty((6, 6))
    matrix[0, 0] = 0
    assert invert(matrix, out, False)
    assert out == pytest.approx(np.linalg.inv(matrix))
    assert not invert(matrix + matrix.T, out, True)
    assert not invert(np.ones((6, 6)), out, False)
