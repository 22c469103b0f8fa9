"""The values that fewlab and glide give (see make_peer_values.py) or print in their docs."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

PEERS = json.loads(Path(__file__).with_name("peer_values.json").read_text())


def inputs(*names):
    return pl.DataFrame({name: PEERS["inputs"][name] for name in names})


def cost_optimal(frame, pilot, budget, **source):
    return frame.annot.design_cost_optimal(
        budget, label_cost=10, proxy_cost=1, pilot=pilot, label="y", **source
    )


SAME_FORMULA = {
    "optimal": lambda f: f.annot.design_optimal(10),
    "optimal with costs": lambda f: f.annot.design_optimal(20, cost="cost"),
    "core and tail": lambda f: f.annot.design_core_tail(10),
    "uniform": lambda f: f.annot.design_uniform(10),
    "for risk": lambda f: f.annot.design_for_risk(30.0, cost="cost"),
    "active": lambda f: f.annot.design_active(5, "u", floor=0),
    "one rate": lambda f: cost_optimal(f, inputs("y", "judge"), 30, proxy="judge"),
    "a rate a row": lambda f: cost_optimal(f, inputs("y"), 30, uncertainty="u"),
}


@pytest.mark.parametrize("name", SAME_FORMULA)
def test_probabilities_and_risk(name):
    design = SAME_FORMULA[name](inputs("score", "cost", "u"))
    np.testing.assert_allclose(design["pi"], PEERS[name]["pi"], rtol=1e-9)
    if "risk" in PEERS[name]:
        risk = design.annot.design_summary()["risk"].item()
        assert risk == pytest.approx(PEERS[name]["risk"], rel=1e-9)


@pytest.mark.parametrize("allocation", ["neyman", "proportional"])
def test_stratum_sizes(allocation):
    design = inputs("group", "proxy").annot.design_stratified(
        47, "group", proxy="proxy", allocation=allocation
    )
    assert design.annot.design_summary()["expected_labels"].to_list() == PEERS[allocation]


def test_a_floor_is_paid_for_from_the_budget():
    # fewlab raises `pi` to the floor afterwards, and so spends more than it was given.
    theirs = PEERS["optimal with a floor"]["pi"]
    assert sum(theirs) > 10.4
    design = inputs("score").annot.design_optimal(sum(theirs), pi_min=0.2)
    np.testing.assert_allclose(design["pi"], theirs, rtol=1e-9)


def test_robust_is_no_worse_in_the_worst_case():
    frame = inputs("score")
    ours = frame.annot.design_robust(6, prevalence=0.2).annot.design_summary()
    theirs = np.sort(frame["score"].to_numpy() * (1 / np.array(PEERS["robust"]["pi"]) - 1))[-5:]
    assert ours["worst_case_risk"].item() <= theirs.sum() * (1 + 1e-9)


def test_fewlab_worked_values():
    def summary(scores, verb, *args, **options):
        design = getattr(pl.DataFrame({"score": scores}).annot, verb)(*args, **options)
        return design.annot.design_summary().row(0, named=True)

    for_risk = summary([1.0] * 10, "design_for_risk", 40.0)
    assert (for_risk["expected_labels"], for_risk["risk"]) == pytest.approx((2, 40), rel=1e-9)
    assert summary(np.arange(1, 21.0) ** 2, "design_optimal", 5)["expected_labels"] == 5
    core = summary(1 / np.arange(1, 101.0) ** 2, "design_core_tail", 20)
    assert (core["core_size"], core["expected_labels"]) == (10, 20)
    assert summary(np.arange(1, 101.0) ** 3, "design_core_tail", 20)["core_size"] == 0
    robust = summary(np.exp(np.linspace(0, 4, 200)), "design_robust", 40, prevalence=0.05)
    assert (robust["expected_labels"], robust["n_positive"]) == (40, 10)


def test_glide_worked_values():
    active = pl.DataFrame({"u": [0.1, 0.4]}).annot.design_active(1, "u")
    assert active["pi"].to_list() == pytest.approx([0.2, 0.8], rel=1e-9)

    strata = pl.DataFrame(
        {"g": list("AAAABBBB"), "proxy": [0.8, 0.9, 0.85, 0.88, 2.4, 2.5, 2.45, 2.48]}
    )
    assert set(strata.annot.design_stratified(4, "g", proxy="proxy")["pi"]) == {0.5}

    # The frames are longer than glide's, so that the budget cannot score every row.
    frame = pl.DataFrame({"u": [0.1, 0.4] * 50})
    pilot = pl.DataFrame({"y": [1.0, 2.0], "judge": [1.1, 1.9]})
    assert cost_optimal(frame, pilot, 15, proxy="judge")["pi"][0] == pytest.approx(
        0.0451754, abs=5e-8
    )
    rates = cost_optimal(frame, pl.DataFrame({"y": [1.0, 2, 3, 4]}), 20, uncertainty="u")["pi"]
    assert rates[:2].to_list() == pytest.approx([0.02514447, 0.10057789], abs=5e-9)
