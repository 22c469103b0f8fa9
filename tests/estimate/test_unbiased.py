"""Expectations over every possible sample of a tiny population."""

from itertools import combinations, product

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import polars_annot  # noqa: F401

ROWS = pl.DataFrame(
    {
        "id": range(7),
        "y": [3.0, -1.0, 4.0, 1.5, 9.0, 2.0, 6.0],
        "judge": [2.0, 0.0, 5.0, 1.0, 4.0, 4.0, 7.0],
        "stratum": [0, 0, 0, 1, 1, 1, 1],
        "cluster": [0, 0, 1, 2, 2, 2, 3],
        # One certain row keeps every Poisson sample from being empty.
        "p": [1.0, 0.3, 0.5, 0.8, 1.0, 0.6, 1.0],
    }
)
COUNTS = np.random.RandomState(0).poisson(3, (5, 7)) + 1
X = np.array([0.0, 1.0, 3.0, 4.0, 8.0])
SHARES = COUNTS / COUNTS.sum(axis=1, keepdims=True) @ ROWS["y"].to_numpy()
PANEL = pl.DataFrame(
    {"unit": np.repeat(range(5), 7), "id": np.tile(range(7), 5), "n": COUNTS.ravel()}
).annot.panel(
    unit="unit",
    entity="id",
    count="n",
    units=pl.DataFrame({"unit": range(5), "x": X}),
    features="x",
    entities=ROWS,
)
TARGETS = {
    "total": (lambda s, **o: s.estimate_total("y", **o), [ROWS["y"].sum()]),
    "mean": (lambda s, **o: s.estimate_mean("y", **o), [ROWS["y"].mean()]),
    "coefficients": (
        lambda s, **o: s.estimate_coefficients("y", **o),
        np.polyfit(X, SHARES, 1)[::-1],
    ),
    "shares": (lambda s, **o: s.estimate_shares("y", panel=PANEL, **o), SHARES),
}


def every_sample(design):
    frame = PANEL.influence()
    if design == "poisson":
        p = ROWS["p"].to_numpy()
        for flags in product(*([True] if rate == 1 else [False, True] for rate in p)):
            sample = frame.annot.declare(selected=pl.lit(pl.Series(flags)), pi="p")
            yield np.where(flags, p, 1 - p).prod(), sample
        return
    column, options, sets = {
        "stratified": (
            "id",
            {"strata": "stratum"},
            [a + b for a, b in product(combinations(range(3), 2), combinations(range(3, 7), 2))],
        ),
        "cluster": ("cluster", {"cluster": "cluster"}, list(combinations(range(4), 2))),
    }[design]
    for chosen in sets:
        yield 1 / len(sets), frame.annot.declare(selected=pl.col(column).is_in(chosen), **options)


@pytest.fixture(scope="module", params=["poisson", "stratified", "cluster"])
def design(request):
    return request.param, *zip(*every_sample(request.param), strict=True)


@pytest.mark.parametrize("proxy", [None, "judge"])
@pytest.mark.parametrize("target", TARGETS)
def test_estimate_and_variance_are_unbiased(design, target, proxy):
    name, chances, samples = design
    verb, truth = TARGETS[target]
    variance = "poisson" if name == "poisson" else "auto"
    results = [verb(s.annot, proxy=proxy, tune=False, variance=variance) for s in samples]
    estimates, ses = (np.array([r[c].to_numpy() for r in results]) for c in ("estimate", "se"))
    # The sample of the certain rows alone shows no variance: the formula's 0 is reported as null.
    blind = np.array([sample.filter("selected")["pi"].min() == 1 for sample in samples])
    assert (np.isnan(ses) == blind[:, None]).all()
    ses[blind] = 0
    assert sum(chances) == pytest.approx(1)
    assert_allclose(chances @ estimates, truth, rtol=1e-9)
    assert_allclose(chances @ ses**2, chances @ (estimates - truth) ** 2, rtol=1e-9)


def test_default_total_is_unbiased(design):
    _, chances, samples = design
    estimates = [sample.annot.estimate_total("y")["estimate"][0] for sample in samples]
    assert np.dot(chances, estimates) == pytest.approx(ROWS["y"].sum(), rel=1e-12)
