import numpy as np
import polars as pl
import pytest
from scipy.optimize import minimize

import polars_annot as an


def make(seed, n_units=8, n_entities=14):
    rng = np.random.default_rng(seed)
    shape = n_units, n_entities
    counts = rng.lognormal(0, 1.5, shape) * (rng.random(shape) < 0.5)
    counts[:, 0] += 0.1
    user, site = np.indices(shape).reshape(2, -1)
    events = pl.DataFrame({"user": user, "site": site, "n": counts.ravel()})
    return events, (counts / counts.sum(axis=1, keepdims=True)) ** 2


def design(events, se, **options):
    panel = events.annot.panel(unit="user", entity="site", count="n")
    return panel.influence().annot.design_unit_se(se, panel=panel, **options).lazy().collect()


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("se", "pi_min"), [(0.05, 1e-4), (0.3, 1e-4), (1.0, 0.2)])
def test_it_matches_a_general_solver(seed, se, pi_min):
    events, squares = make(seed)
    pi = design(events, se, pi_min=pi_min)["pi"].to_numpy()
    best = minimize(
        np.sum,
        np.ones(14),
        jac=np.ones_like,
        method="SLSQP",
        bounds=[(pi_min, 1)] * 14,
        constraints={
            "type": "ineq",
            "fun": lambda p: se**2 - squares @ (1 / p - 1),
            "jac": lambda p: squares / p**2,
        },
        options={"ftol": 1e-10, "maxiter": 1000},
    )
    assert (squares @ (1 / best.x - 1) <= se**2 + 1e-7).all()
    assert (squares @ (1 / pi - 1) <= se**2).all()
    assert pi_min <= pi.min() <= pi.max() <= 1
    assert pi.sum() == pytest.approx(best.fun, rel=2e-5)


@pytest.mark.parametrize("se", [1e-200, 1e-8, 1e-3, 0.1, 5.0, 1e6, 1e200])
def test_it_is_feasible_at_any_limit(se):
    events, squares = make(0, 60, 200)
    pi = design(events, se)["pi"].to_numpy()
    assert np.sqrt(squares @ (1 / pi - 1)).max() <= se
    assert 1e-4 <= pi.min() <= pi.max() <= 1


def test_it_stays_feasible_when_the_search_is_cut_short(monkeypatch):
    monkeypatch.setattr("polars_annot.design.unit_se._ROUNDS", 0)
    monkeypatch.setattr("polars_annot.design.unit_se._FIRST_STEPS", 1)
    events, squares = make(1, 60, 200)
    assert (squares @ (1 / design(events, 0.2)["pi"].to_numpy() - 1) <= 0.2**2).all()


def test_the_order_of_the_counts_changes_nothing():
    events, _ = make(2, 60, 200)
    shuffled = events.sample(fraction=1, shuffle=True, seed=0).lazy()
    assert design(shuffled, 0.1)["pi"].equals(design(events, 0.1)["pi"])


def test_rows_keep_their_order_and_strangers_get_the_floor():
    events, _ = make(3)
    panel = events.annot.panel(unit="user", entity="site", count="n")
    rows = pl.DataFrame({"site": pl.Series([99, *range(13, -1, -1)], dtype=pl.Int32)})
    found = rows.annot.design_uniform(3).annot.design_unit_se(0.2, panel=panel)
    assert found.columns == ["site", "pi", "annot"]
    assert found["pi"].to_list() == [1e-4, *design(events, 0.2)["pi"].reverse()]


def test_the_record_reaches_the_summary_and_the_draw():
    found = design(make(0)[0], 0.2)
    assert found.annot.design_summary()["se_limit"].item() == 0.2
    assert '"draw":"poisson"' in found.annot.draw("site", seed=1)["annot"][0]


def test_bad_input():
    panel = make(0)[0].annot.panel(unit="user", entity="site", count="n")
    rows = panel.influence()
    for frame, options, message in [
        (rows, {"se": 0}, "`se` must be"),
        (rows, {"pi_min": 0}, "`pi_min` must be"),
        (rows, {"panel": rows}, "`panel` must be"),
        (rows.drop("site"), {}, "needs the column 'site'"),
        (rows.slice(1), {}, "lacks 1 of the panel's entities, such as 0"),
        (pl.concat([rows, rows.head(1)]), {}, "repeats 0"),
    ]:
        with pytest.raises(an.AnnotError, match=message):
            frame.annot.design_unit_se(**{"se": 0.1, "panel": panel, **options})
