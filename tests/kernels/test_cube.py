import numpy as np
import pytest
from draw.designs import assert_rates
from hypothesis import given
from hypothesis import strategies as st

from polars_annot.kernels.cube import cube

COLUMNS = {
    "none": lambda x, pi: x[:0],
    "plain": lambda x, pi: x,
    "repeated": lambda x, pi: x[[0, 1, 0, 0, 1]],
    "rank-deficient": lambda x, pi: np.array([x[0], x[1], 2 * x[0] - x[1], pi, 0 * pi, x[2]]),
    "nearly collinear": lambda x, pi: np.array([x[0], x[0] + 1e-8 * x[1], x[0] + 1e-11 * x[2]]),
    "dummies": lambda x, pi: np.array([x.argmax(0) == k for k in range(3)] + [pi > 0], float),
    "dummies times pi": lambda x, pi: np.array([pi * (x.argmax(0) == k) for k in range(3)]),
    "rare dummy": lambda x, pi: np.array([np.arange(len(pi)) == len(pi) - 3, x[0]], float),
    "badly scaled": lambda x, pi: x * np.array([[1e-9], [1.0], [1e9]]),
    "large offset": lambda x, pi: x + 1e6 * pi,
    "heavy tails": lambda x, pi: np.exp(5 * x),
}


def problem(kind, n_units, n_strata=1, seed=0):
    rng = np.random.default_rng(seed)
    stratum = np.arange(n_units) * n_strata // n_units
    pi = rng.uniform(0.02, 0.6, n_units)
    sizes = np.bincount(stratum, pi)
    pi *= (np.floor(sizes) / sizes)[stratum]
    return pi, COLUMNS[kind](rng.normal(size=(3, n_units)), pi), stratum


def walk(pi, columns, stratum, rng):
    keys = rng.integers(0, 2**64, len(pi), dtype=np.uint64)
    return cube(pi, columns.copy(), stratum, keys)


def assert_balanced(selected, pi, columns, n_unsettled):
    """The flight keeps every total, so only the units that the landing settles can move one."""
    for column in columns:
        centred = column / pi - column.sum() / pi.sum()
        bound = np.sort(np.abs(centred))[-n_unsettled:].sum()
        assert abs(centred @ (selected - pi)) <= bound + 1e-9 * np.abs(column).sum()


@pytest.mark.parametrize("n_strata", [1, 3])
@pytest.mark.parametrize("kind", COLUMNS)
def test_rates_and_sizes(kind, n_strata):
    pi, columns, stratum = problem(kind, 30, n_strata)
    rng = np.random.default_rng(1)
    draws = np.array([walk(pi, columns, stratum, rng) for _ in range(4000)])
    assert_rates(draws.sum(0), pi, len(draws))
    members = stratum[:, None] == np.arange(n_strata)
    assert (draws.astype(int) @ members == np.rint(pi @ members)).all()


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize("n_strata", [1, 400])
@pytest.mark.parametrize("kind", COLUMNS)
def test_balance(kind, n_strata, ordered):
    pi, columns, stratum = problem(kind, 50_000, n_strata)
    if ordered and len(columns):
        order = np.lexsort([columns[0] / pi, stratum])
        pi, columns = pi[order], np.ascontiguousarray(columns[:, order])
    selected = walk(pi, columns, stratum, np.random.default_rng(1))
    assert (np.bincount(stratum, selected) == np.rint(np.bincount(stratum, pi))).all()
    assert_balanced(selected, pi, columns, 2 * len(columns) + 2)


@pytest.mark.parametrize("rate", [0.002, 0.5])
def test_a_million_steps_do_not_drift(rate):
    rng = np.random.default_rng(0)
    pi = rng.uniform(0.5, 1.5, 1_000_000)
    pi *= rate * len(pi) / pi.sum()
    x = rng.normal(size=(6, len(pi)))
    columns = np.array([*(x * np.logspace(-9, 9, 6)[:, None]), x[0] + x[1], x[2] > 0, x[2] <= 0])
    selected = walk(pi, columns, np.zeros(len(pi), np.intp), rng)
    assert selected.sum() == rate * len(pi)
    assert_balanced(selected, pi, columns, len(columns) + 1)
    tenth = np.arange(len(pi)) * 10 // len(pi)
    assert np.abs(np.bincount(tenth, selected - pi)).max() <= 2 * (len(columns) + 1)


def test_more_columns_than_units():
    rng = np.random.default_rng(0)
    pi, columns = np.array([0.1, 0.3, 0.7, 0.9]), rng.normal(size=(12, 4))
    draws = np.array([walk(pi, columns, np.zeros(4, np.intp), rng) for _ in range(4000)])
    assert_rates(draws.sum(0), pi, len(draws))
    assert (draws.sum(1) == 2).all()


def test_without_columns_every_leading_stretch_gets_its_share():
    pi, columns, stratum = problem("none", 10_000)
    selected = walk(pi, columns, stratum, np.random.default_rng(1))
    assert np.abs(np.cumsum(selected - pi)).max() < 1


@given(
    st.lists(
        st.tuples(
            st.sampled_from([1e-12, 1e-4, 0.25, 1 / 3, 0.5, 0.75, 1 - 1e-12]),
            st.booleans(),
            st.lists(st.sampled_from([0.0, 1.0, -1.0, 1e-9, 1e9]), min_size=4, max_size=4),
        ),
        min_size=1,
        max_size=80,
    )
)
def test_any_input_ends_with_each_size_rounded(units):
    pi, starts, rows = map(np.array, zip(*units, strict=True))
    stratum = np.cumsum(starts) - starts[0]
    selected = walk(pi, np.ascontiguousarray(rows.T), stratum, np.random.default_rng(0))
    assert np.abs(np.bincount(stratum, selected - pi)).max() < 1 - 1e-6
