"""Each optimal design against a general solver or a full search, on small random problems."""

import numpy as np
import polars as pl
import pytest
from scipy.optimize import minimize

ROWS = 9


@pytest.fixture(params=range(6))
def frame(request):
    rng = np.random.default_rng(request.param)
    return pl.DataFrame(
        {
            "score": rng.lognormal(0, 1.5, ROWS),
            "cost": rng.uniform(0.5, 3, ROWS),
            "u": rng.lognormal(-1.5, 0.9, ROWS),
        }
    )


def solve(objective, start, bounds, *not_negative):
    constraints = [{"type": "ineq", "fun": function} for function in not_negative]
    options = {"ftol": 1e-13, "maxiter": 500}
    found = minimize(
        objective, start, method="SLSQP", bounds=bounds, constraints=constraints, options=options
    )
    assert all(np.min(function(found.x)) > -1e-6 for function in not_negative)
    return found


def risk(score, pi):
    return score @ (1 / pi - 1)


@pytest.mark.parametrize("pi_min", [0.0, 0.35])
def test_optimal(frame, pi_min):
    score, cost, _ = frame.to_numpy().T
    budget = cost.sum() / 2
    pi = frame.annot.design_optimal(budget, cost="cost", pi_min=pi_min)["pi"].to_numpy()
    bounds = [(max(pi_min, 1e-3), 1)] * ROWS
    best = solve(lambda p: risk(score, p), [0.5] * ROWS, bounds, lambda p: budget - cost @ p)
    assert cost @ pi == pytest.approx(budget, rel=1e-11)
    np.testing.assert_allclose(pi, best.x, atol=1e-4)


def test_active(frame):
    score = frame["u"].to_numpy() ** 2
    pi = frame.annot.design_active(5, "u", floor=0.5)["pi"].to_numpy()
    bounds = [(0.5 * 5 / ROWS, 1)] * ROWS
    best = solve(lambda p: risk(score, p), [0.5] * ROWS, bounds, lambda p: 5 - p.sum())
    np.testing.assert_allclose(pi, best.x, atol=1e-4)


def test_for_risk(frame):
    score, cost, _ = frame.to_numpy().T
    limit = score.sum() / 2
    pi = frame.annot.design_for_risk(limit, cost="cost")["pi"].to_numpy()
    bounds = [(1e-3, 1)] * ROWS
    best = solve(lambda p: cost @ p, [0.9] * ROWS, bounds, lambda p: limit - risk(score, p))
    assert risk(score, pi) == pytest.approx(limit, rel=1e-10)
    np.testing.assert_allclose(pi, best.x, atol=1e-4)


@pytest.mark.parametrize(("positives", "pi_min"), [(1, 1e-4), (3, 1e-4), (7, 1e-4), (3, 0.25)])
def test_robust(frame, positives, pi_min):
    score, cost, _ = frame.to_numpy().T
    budget = cost.sum() * 0.4
    design = frame.annot.design_robust(
        budget, prevalence=positives / ROWS, cost="cost", pi_min=pi_min
    )
    # The variables are pi, each term's excess over tau, and tau.
    best = solve(
        lambda v: positives * v[-1] + v[ROWS:-1].sum(),
        np.r_[[0.4] * ROWS, 2 * score, 0],
        [(pi_min, 1)] * ROWS + [(0, None)] * (ROWS + 1),
        lambda v: budget - cost @ v[:ROWS],
        lambda v: v[ROWS:-1] + v[-1] - score * (1 / v[:ROWS] - 1),
    )
    summary = design.annot.design_summary()
    assert summary["expected_cost"].item() == pytest.approx(budget, rel=1e-10)
    assert summary["worst_case_risk"].item() == pytest.approx(best.fun, rel=1e-5)
    assert design["pi"].min() >= pi_min


def test_robust_at_prevalence_one_is_optimal(frame):
    robust = frame.annot.design_robust(7, prevalence=1, cost="cost")
    optimal = frame.annot.design_optimal(7, cost="cost", pi_min=1e-4)
    np.testing.assert_allclose(robust["pi"], optimal["pi"], rtol=1e-9)


def test_core_tail(frame):
    score = frame["score"].to_numpy()
    place = (-score).argsort().argsort()
    designs = [np.where(place < core, 1, (6 - core) / (ROWS - core)) for core in range(6)]
    best = min(designs, key=lambda pi: risk(score, pi))
    np.testing.assert_allclose(frame.annot.design_core_tail(6)["pi"], best, rtol=1e-12)


def test_neyman_is_within_one_label_of_the_continuous_optimum(frame):
    sizes = np.arange(ROWS) * 4 + 3
    group = np.repeat(np.arange(ROWS), sizes)
    proxy = np.random.default_rng(0).normal(size=len(group)) * frame["u"].to_numpy()[group]
    design = pl.DataFrame({"g": group, "p": proxy}).annot.design_stratified(70, "g", proxy="p")
    claims = np.array([(size * proxy[group == g].std(ddof=1)) ** 2 for g, size in enumerate(sizes)])
    bounds = [(2, size) for size in sizes]
    best = solve(lambda n: claims @ (1 / n), [2.5] * ROWS, bounds, lambda n: 70 - n.sum())
    labels = design.annot.design_summary()["expected_labels"].to_numpy()
    assert labels.sum() == 70
    assert np.abs(labels - best.x).max() < 1


def test_cost_optimal_rates_follow_the_published_rule(frame):
    u, pilot = frame["u"].to_numpy(), pl.DataFrame({"y": [0, 1, 1, 0, 1]})
    variance, ratio = pilot["y"].var(), 0.2

    def rates(threshold):
        left = variance - np.mean(u**2 * (u <= threshold))
        slope = np.sqrt((ratio + np.mean(u > threshold)) / left) if left > 0 else np.inf
        return np.where(u > threshold, 1, min(1 / threshold, slope) * u)

    def objective(pi):
        return (pi.mean() + ratio) * (variance + np.mean(u**2 * (1 / pi - 1)))

    design = frame.annot.design_cost_optimal(
        12, label_cost=5, proxy_cost=1, pilot=pilot, label="y", uncertainty="u"
    )
    np.testing.assert_allclose(design["pi"], min(map(rates, u), key=objective), rtol=1e-9)
