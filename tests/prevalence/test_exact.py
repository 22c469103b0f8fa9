"""Posteriors against closed forms, quadrature, and importance sampling from the prior."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

import polars_annot as an
from polars_annot.prevalence import stand_in

DRAWS = 4000
NODES, MASS = np.polynomial.legendre.leggauss(200)
SELECTION = np.array([0.05, 0.4, 0.9])


def assert_matches(summary, points, weights):
    """Means and standard deviations agree within 4.5 Monte Carlo errors."""
    weights = weights / weights.sum()
    mean = weights @ points
    variance = weights @ (points - mean) ** 2
    fourth = weights @ (points - mean) ** 4
    ess = summary["ess"].to_numpy()
    assert ess.min() > DRAWS / 2
    # Squares mix more slowly than values do, so their effective size is taken as half.
    assert (abs(summary["estimate"] - mean).to_numpy() < 4.5 * np.sqrt(variance / ess)).all()
    error = np.sqrt((fourth - variance**2) / (ess / 2))
    assert (abs(summary["se"] ** 2 - variance).to_numpy() < 4.5 * error).all()


def sticks(a, b):
    """Gauss-Legendre points in the quantiles of Beta stick-breaking."""
    axes = [stats.beta.ppf((NODES + 1) / 2, *pair) for pair in zip(a, b, strict=True)]
    parts = np.stack([axis.ravel() for axis in np.meshgrid(*axes)], axis=1)
    ones = np.ones((len(parts), 1))
    return np.hstack([parts, ones]) * np.hstack([ones, np.cumprod(1 - parts, axis=1)])


def dirichlet_grid(alpha):
    return sticks(alpha[:-1], np.cumsum(alpha[::-1])[::-1][1:])


def likelihood(frame, points, weight=1):
    logs = (np.log(points @ frame.to_numpy().T) * weight).sum(axis=1)
    return np.exp(logs - logs.max())


def on_grid(frame, points, weight=1):
    """The posterior mass of each point from `sticks`."""
    mass = MASS if points.shape[1] == 2 else np.outer(MASS, MASS).ravel()
    return mass * likelihood(frame, points, weight)


def summarise(frame, columns=None, **options):
    return frame.annot.estimate_prevalence(columns or frame.columns, draws=DRAWS, seed=1, **options)


@pytest.mark.parametrize("error", [0.3, 1, 3])
@pytest.mark.parametrize("alpha", [[1, 1], [0.2, 3], [1, 1, 1], [0.3, 0.3, 0.3], [4, 0.5, 2]])
def test_dirichlet(blurred, alpha, error):
    frame, points = blurred(60, len(alpha), error), dirichlet_grid(alpha)
    assert_matches(summarise(frame, prior=alpha), points, on_grid(frame, points))


@pytest.mark.parametrize("alpha", [[1, 1, 1], [0.3, 0.1, 0.5]])
def test_walks_are_exact_without_the_sweeps(blurred, monkeypatch, alpha):
    for name, value in {"_LARGE": 0, "_CROWDED": 0, "_LARGE_PERIOD": 10**9}.items():
        monkeypatch.setattr(stand_in, name, value)
    frame, points = blurred(60, 3, 1.5), dirichlet_grid(alpha)
    assert_matches(summarise(frame, prior=alpha), points, on_grid(frame, points))


def test_sweeps_are_exact_without_the_walks(blurred, monkeypatch):
    monkeypatch.setattr(stand_in, "MOST_BINS", 0)
    frame, points = blurred(60, 3), dirichlet_grid([1, 1, 1])
    assert_matches(summarise(frame, thin=5), points, on_grid(frame, points))


def test_generalized_dirichlet(blurred):
    frame, points = blurred(60, 3), sticks([2, 0.7], [9, 3])
    found = summarise(frame, prior=an.GeneralizedDirichlet([2, 0.7], [9, 3]))
    assert_matches(found, points, on_grid(frame, points))


def test_dirichlet_tree(blurred):
    frame, points = blurred(60, 3), sticks([3, 6], [1, 8])[:, [1, 0, 2]]
    prior = an.DirichletTree({"ends": (1, {"b2": 8, "b0": 6}), "b1": 3})
    assert_matches(summarise(frame, prior=prior), points, on_grid(frame, points))


def test_posteriors_are_divided_by_their_interim_prior(blurred):
    frame, points, interim = blurred(60, 3), dirichlet_grid([1, 1, 1]), {"b2": 7, "b0": 1, "b1": 2}
    tilted = frame.with_columns(pl.col(bin) * prior for bin, prior in interim.items())
    found = summarise(tilted, kind="posterior", interim=interim)
    assert_matches(found, points, on_grid(frame, points))


def test_weights(blurred):
    frame, points = blurred(12, 3), dirichlet_grid([1, 1, 1])
    weight = np.array([0, 1, 1, 2, 3, 5, 17, 40, 1, 100, 1, 9])
    found = summarise(frame.with_columns(n=weight), frame.columns, weight="n")
    assert_matches(found, points, on_grid(frame, points, weight))


def test_labelled_rows(blurred):
    frame, points = blurred(60, 3), dirichlet_grid([1 + 4, 1, 1 + 2])
    labelled = frame.with_columns(y=pl.Series(["b0"] * 4 + ["b2"] * 2 + [None] * 54))
    found = summarise(labelled, frame.columns, label="y")
    assert_matches(found, points, on_grid(frame[6:], points))


@pytest.mark.parametrize("detection", ["bin", "data"])
def test_selection(blurred, detection):
    frame, points = blurred(40, 3), dirichlet_grid([2, 1, 1])
    seen = points * (SELECTION if detection == "bin" else 1) / (points @ SELECTION)[:, None]
    found = summarise(frame, prior=[2, 1, 1], selection=SELECTION, detection=detection)
    assert_matches(found, points, on_grid(frame, seen))


def test_rates_of_certain_rows_are_gamma():
    frame = pl.DataFrame({"a": [1, 0], "b": [0, 1], "n": [7, 30]})
    options = {"rates": True, "exposure": [2, 10], "selection": [0.5, 0.2], "prior": 2}
    found = summarise(frame, ["a", "b"], weight="n", **options)
    points = stats.gamma.ppf((np.arange(10**4)[:, None] + 0.5) / 10**4, [9, 32], scale=[1, 0.5])
    assert_matches(found, points, np.ones(len(points)))
    assert found["ci_high"].to_numpy() == pytest.approx(points[9750], rel=0.03)


@pytest.mark.parametrize("inferred", [False, True])
def test_rates(blurred, inferred):
    frame, rng, exposure = blurred(20, 2), np.random.default_rng(0), np.array([3, 8])
    points = rng.gamma([2, 3], [2, 1], (400_000, 2))
    chance = rng.beta([4, 8], [8, 4], points.shape) if inferred else np.array([0.3, 0.7])
    expected = points * exposure * chance
    selection = an.Injections(10, [3, 7]) if inferred else chance
    options = {"prior": [2, 3], "prior_rate": [0.5, 1], "exposure": exposure}
    found = summarise(frame, rates=True, selection=selection, **options)
    assert_matches(found, points, likelihood(frame, expected) * np.exp(-expected.sum(axis=1)))


def test_injections(blurred):
    frame, rng = blurred(30, 3), np.random.default_rng(0)
    points = rng.dirichlet([3, 2, 4], 400_000)
    chance = rng.beta([2, 6, 10], [10, 6, 2], points.shape)
    weights = likelihood(frame, points * chance / (points * chance).sum(axis=1, keepdims=True))
    posterior = frame.annot.gibbs(
        frame.columns, prior=[3, 2, 4], selection=an.Injections(10, [1, 5, 9]), draws=DRAWS, seed=1
    )
    assert_matches(posterior.summary(), points, weights)
    assert_matches(posterior.selection(), chance, weights)


@pytest.mark.parametrize("tally", [[[5, 2], [1, 3]], [[6, 2, 0], [1, 4, 2], [1, 1, 9]]])
def test_response(tally):
    rng, n_bins = np.random.default_rng(0), len(tally)
    counts, alpha = [30, 12, 18][:n_bins], [2, 1, 3][:n_bins]
    points = rng.dirichlet(alpha, 400_000)
    response = np.stack([rng.dirichlet(np.add(row, 0.5), len(points)) for row in tally], axis=1)
    weights = (np.einsum("nk,nkv->nv", points, response) ** counts).prod(axis=1)
    frame = pl.DataFrame(np.eye(n_bins) + 0.3).with_columns(n=pl.Series(counts))
    options = {"response": tally, "response_prior": 0.5, "prior": alpha, "weight": "n"}
    posterior = frame.annot.gibbs(pl.exclude("n"), draws=DRAWS, seed=1, **options)
    assert_matches(posterior.summary(), points, weights)
    assert_matches(posterior.response(), response.reshape(len(points), -1), weights)


def test_learned_response():
    # With these priors the four cells are Dirichlet, so each verdict's split is a Beta.
    rows = [(1, 0, "a", 8), (1, 0, "b", 2), (0, 1, "b", 5), (1, 0, None, 300), (0, 1, None, 100)]
    frame = pl.DataFrame(rows, ["a", "b", "y", "n"], orient="row")
    rng, n = np.random.default_rng(0), 400_000
    said_a = rng.beta(311, 106, n)
    share = said_a * rng.beta(8.5, 2.5, n) + (1 - said_a) * rng.beta(0.5, 5.5, n)
    found = summarise(frame, ["a", "b"], label="y", weight="n", response="learn")
    assert_matches(found, np.stack([share, 1 - share], axis=1), np.ones(n))


def test_labels_and_assignments_against_enumeration():
    # Under a flat prior two rows agree with weight 1/3 a bin, and differ with weight 1/6.
    values = np.array([[0.9, 0.3], [0.4, 0.6]])
    joint = np.outer(*values) * [[2, 1], [1, 2]]
    joint /= joint.sum()
    frame = pl.DataFrame(values, ["a", "b"], orient="row")
    posterior = frame.annot.gibbs(["a", "b"], draws=10_000, store_labels=True, seed=1)
    pairs = (posterior.labels()["bin"] == "b").to_numpy().reshape(-1, 2) @ [2, 1]
    assert np.bincount(pairs) / len(pairs) == pytest.approx(joint.ravel(), abs=0.012)
    found = posterior.assignments(draws=40_000)
    assert found.select("row", "bin").rows() == [(0, "a"), (0, "b"), (1, "a"), (1, "b")]
    marginals = [*joint.sum(axis=1), *joint.sum(axis=0)]
    assert found["probability"].to_list() == pytest.approx(marginals, abs=0.008)
