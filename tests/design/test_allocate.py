import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from polars_annot.design.allocate import BUDGET, Allocation
from polars_annot.design.apportion import CLAIM, UNITS, apportion

MAGNITUDES = st.floats(-60, 60).map(lambda power: 10.0**power)


@given(
    st.lists(st.tuples(MAGNITUDES, st.floats(0.1, 10)), min_size=1, max_size=30),
    st.sampled_from([0.0, 1e-4, 0.3]),
    st.floats(1e-6, 1),
)
def test_the_solution_spends_the_budget_with_one_multiplier(rows, low, share):
    ratio, cost = np.array(rows).T
    budget = cost.sum() * (low + share * (1 - low))
    plan = pl.LazyFrame({"r": ratio, "c": cost})
    pi = Allocation(pl.col("r"), pl.col("c"), low).apply(plan, budget, "pi").collect()["pi"]
    pi = pi.to_numpy()
    assert cost @ pi == pytest.approx(budget, rel=1e-10)
    assert ((pi >= low) & (pi <= 1) & (pi > 0)).all()
    # A row above its floor needs at least its multiplier, and one under the cap at most.
    needed = pi / ratio
    assert needed[pi > low].max(initial=0) <= needed[pi < 1].min(initial=np.inf) * (1 + 1e-9)


def test_groups_have_their_own_budgets():
    plan = pl.LazyFrame({"g": ["a", None, "a", None, "a"], "r": [9.0, 1, 1, 3, 1]})
    budgets = pl.DataFrame({"g": [None, "a"], BUDGET: [1.0, 2.0]})
    solved = Allocation(pl.col("r"), by=["g"]).apply(plan, budgets, "pi").collect()
    assert solved["pi"].to_list() == pytest.approx([1, 0.25, 0.5, 0.75, 0.5])


@given(
    st.lists(st.tuples(st.integers(1, 50), st.floats(1e-3, 1e3)), min_size=1, max_size=12),
    st.floats(0, 1),
)
def test_apportioning_is_whole_exact_and_within_bounds(strata, share):
    table = pl.DataFrame(strata, schema=[UNITS, CLAIM], orient="row").with_row_index("g")
    least, most = table[UNITS].clip(upper_bound=2), table[UNITS]
    n = round(least.sum() + share * (most.sum() - least.sum()))
    labels = apportion(table, ["g"], n, pl.lit(2))[BUDGET]
    assert labels.sum() == n
    assert (labels == labels.round()).all()
    assert labels.is_between(least, most).all()


def test_two_pieces_that_point_at_each_other():
    rows = pl.DataFrame({"claim": [1.0, 0.12, 1.0], "size": [1, 6, 25]}).lazy()
    for budget in range(5, 33):
        size = pl.col("size") * 1.0
        allocation = Allocation(pl.col("claim"), low=size.clip(upper_bound=2), high=size)
        found = allocation.apply(rows, budget, "n").collect()
        assert found["n"].sum() == pytest.approx(budget, rel=1e-11)
