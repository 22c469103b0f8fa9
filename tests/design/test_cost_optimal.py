import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import polars_annot as an

FRAME = pl.DataFrame({"u": np.random.default_rng(0).uniform(0.01, 0.95, 200)})
PILOT = pl.DataFrame({"y": [0, 1, 0, 1], "good": [0.1, 0.9, 0.2, 0.8], "bad": [1, 0, 1, 1]})
SOURCES = [{"proxy": "good"}, {"proxy": "bad"}, {"proxy": "y"}, {"uncertainty": "u"}]


def design(budget, proxy_cost=1.0, frame=FRAME, pilot=PILOT, **source):
    return frame.annot.design_cost_optimal(
        budget, label_cost=10, proxy_cost=proxy_cost, pilot=pilot, label="y", **source
    )


@given(st.floats(15, 3000), st.sampled_from([0, 0.01, 1, 5]), st.sampled_from(SOURCES))
def test_the_spend_is_near_the_budget_and_never_over(budget, proxy_cost, source):
    sample = design(budget, proxy_cost, **source).annot.draw(seed=int(budget))
    spend = 10 * sample["selected"].sum() + proxy_cost * sample["scored"].sum()
    assert spend <= budget + 1e-8
    assert sample["selected"].all() or spend > budget - 3 * (10 + proxy_cost)
    assert sample["pi"].min() > 0


@pytest.mark.parametrize("source", SOURCES)
def test_a_free_proxy_scores_every_row_and_the_budget_buys_labels(source):
    sample = design(300, 0, **source).annot.draw(seed=1)
    assert (sample["scored"].sum(), sample["selected"].sum()) == (200, 30)


@pytest.mark.parametrize("source", [{"proxy": "good"}, {"uncertainty": pl.col("u") / 4}])
def test_a_spare_budget_buys_more_labels(source):
    summary = design(1500, **source).annot.design_summary()
    assert summary.select("n_scored", "expected_labels", "expected_cost").row(0) == (200, 130, 1500)
    assert set(design(10_000, **source)["pi"]) == {1.0}


def test_a_useless_proxy_has_every_scored_row_labelled():
    sample = design(110, proxy="bad").annot.draw(seed=1)
    assert sample["selected"].sum() == 10
    assert sample["selected"].equals(sample["scored"])


def test_a_pilot_without_disagreement_counts_one_wrong_row():
    pilot = pl.DataFrame({"y": [0, 1] * 50})
    variance, error = pilot["y"].var(), 1 / 101
    rate = design(100, pilot=pilot, proxy="y")["pi"][0]
    assert rate == pytest.approx((0.1 * error / (variance - error)) ** 0.5)


def test_pilot_rows_without_a_label_are_left_out():
    gaps = pl.DataFrame({"y": [None, np.nan], "good": [None, 5.0]})
    pilot = pl.concat([PILOT, gaps], how="diagonal_relaxed").lazy()
    assert design(100, pilot=pilot, proxy="good").equals(design(100, proxy="good"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"budget": 10, "proxy": "good"}, "less than one scored and labelled row"),
        ({}, "either `proxy`"),
        ({"proxy": "good", "uncertainty": "u"}, "either `proxy`"),
        ({"proxy": "good", "proxy_cost": -1}, "`proxy_cost`"),
        ({"proxy": "good", "pilot": PILOT.filter(y=1)}, "no two differ"),
        ({"proxy": "good", "pilot": PILOT.clear()}, "no two differ"),
        ({"proxy": "good", "pilot": PILOT.to_dict()}, "Expected a Polars"),
        ({"proxy": pl.col("good").shift()}, "`proxy`.* must be finite"),
        ({"uncertainty": pl.col("u") * 0}, "would never be labelled"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(an.AnnotError, match=message):
        design(**{"budget": 100} | options)
