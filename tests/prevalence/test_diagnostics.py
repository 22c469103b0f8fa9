import numpy as np
import pytest

from polars_annot.prevalence.diagnostics import diagnose

# arviz-stats 0.8.0 on `chains(*shape)`: `ess(method="bulk")` and `rhat(method="rank")`.
ARVIZ = {
    (4, 500): (
        [1930.72307, 25.69455712, 6602.059991, 43.07789082, 1914.010134, 2113.574174],
        [1.001258622, 1.129517406, 1.000364412, 1.066611997, 1.132641708, 1.00182321],
    ),
    (2, 101): (
        [170.0090097, 4.998934183, 460.2059991, 19.74691104, 219.6542623, 224.4453392],
        [1.016837709, 1.389418806, 1.003554478, 1.102453941, 1.204626151, 0.9972799135],
    ),
    (3, 9): (
        [33.1250698, 33.1250698, 33.1250698, 33.1250698, 33.1250698, 33.1250698],
        [1.015295686, 1.475220738, 1.106258686, 1.210714537, 1.630028837, 1.01610992],
    ),
}


def chains(n_chains, n_draws):
    """Independent, slow, antithetic, shifted, unequally spread and tied quantities."""
    values = np.random.RandomState(0).standard_normal((n_chains, n_draws, 6))
    for draw in range(1, n_draws):
        values[:, draw, 1:3] += [0.95, -0.6] * values[:, draw - 1, 1:3]
    values[0, :, 3] += 0.7
    values[0, :, 4] *= 3
    values[..., 5] = values[..., 5].round()
    return values


@pytest.mark.parametrize("shape", ARVIZ)
def test_equal_to_arviz(shape):
    assert np.array(diagnose(chains(*shape))) == pytest.approx(np.array(ARVIZ[shape]), rel=1e-8)


def test_too_few_draws_give_no_figure():
    assert np.isnan(diagnose(chains(4, 3))).all()
