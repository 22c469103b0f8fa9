"""The labels that a margin needs."""

import numpy as np
import polars as pl
import pytest
from estimate.samples import assert_same, sample, width

import polars_annot as an

RNG = np.random.RandomState(0)
JUDGE = RNG.normal(size=20_000)
ROWS = pl.DataFrame({"judge": JUDGE, "y": JUDGE + RNG.normal(0, 0.6, len(JUDGE))}).with_columns(
    id=pl.int_range(pl.len()), size=pl.col("judge").abs() + 1
)
DESIGNS = {
    "uniform": lambda: an.design_uniform(ROWS, 500),
    "stratified": lambda: an.design_stratified(ROWS, 500, pl.col("judge") > 0),
    "pps": lambda: an.design_pps(ROWS, 500, "size"),
    "cluster": lambda: an.design_cluster(ROWS, 400, pl.col("id") // 4),
}


@pytest.mark.parametrize("proxy", [None, "judge"])
@pytest.mark.parametrize("design", DESIGNS)
def test_topping_up_meets_the_margin(design, proxy):
    pilot = DESIGNS[design]().annot.draw("id", seed=1)
    wanted = width(an.estimate_mean(pilot, "y", proxy=proxy))[0] / 4
    plan = an.plan(pilot, "y", half_width=wanted, proxy=proxy).row(0, named=True)
    assert plan["half_width"] == pytest.approx(2 * wanted)
    assert plan["n_needed"] == plan["n_labeled"] + plan["n_more"]
    final = an.estimate_mean(an.top_up(pilot, plan["n_more"], seed=1), "y", proxy=proxy)
    assert width(final)[0] / 2 == pytest.approx(wanted, rel=0.1)


def test_good_proxy_saves_labels():
    assisted = an.plan(sample(), "y", half_width=0.05, proxy="judge")
    alone = an.plan(sample(), "y", half_width=0.05)
    assert assisted["n_needed"][0] < assisted["n_needed_without_proxy"][0] == alone["n_needed"][0]


@pytest.mark.parametrize("design", ["uniform", "poisson", "cube", "two phases", "census"])
def test_margin_that_is_met_needs_no_more(design):
    assert an.plan(sample(design), "y", half_width=100)["n_more"].to_list() == [0, 0]


@pytest.mark.parametrize(("design", "units"), [("uniform", 600), ("cluster", 100), ("cube", 600)])
def test_tiny_margin_needs_the_whole_frame(design, units):
    assert an.plan(sample(design), "y", half_width=1e-9)["n_needed"].to_list() == [units] * 2


def test_tiny_margin_after_two_phases_needs_no_more_than_the_frame():
    needed = an.plan(sample("two phases"), "y", half_width=1e-9)["n_needed"]
    assert (needed <= 600).all()


def test_level_groups_and_lazy():
    rows = sample().drop("influence")
    low, high = (an.plan(rows, "y", half_width=0.1, by="group", level=p) for p in (0.8, 0.99))
    assert low["group"].to_list() == ["a", "b"]
    assert (low["n_needed"] < high["n_needed"]).all()
    assert_same(an.plan(rows.lazy(), "y", half_width=0.1, by="group", level=0.8).collect(), low)


@pytest.mark.parametrize("half_width", [0, -1, float("nan"), "0.1"])
def test_bad_margin(half_width):
    with pytest.raises(an.ArgumentError, match="half_width"):
        an.plan(sample(), "y", half_width=half_width)


def test_unseen_misses_on_heavy_rows_outlast_the_census_of_the_doubtful():
    doubtful = pl.col("id") % 50 == 0
    rows = ROWS.with_columns(y=doubtful & (pl.col("judge") > 0), size=1 + 60 * doubtful)
    pilot = an.design_pps(rows, 300, "size").annot.draw("id", seed=1)
    wanted = width(an.estimate_mean(pilot, "y"))[0] / 8
    more = an.plan(pilot, "y", half_width=wanted)["n_more"][0]
    final = an.estimate_mean(an.top_up(pilot, more, seed=1), "y")
    assert width(final)[0] / 2 == pytest.approx(wanted, rel=0.1)
