"""Standard errors against closed forms."""

import numpy as np
import polars as pl
import pytest
from estimate.samples import PANEL, ROWS, SHARES, TARGETS, UNITS, N, assert_same, sample
from numpy.testing import assert_allclose

import polars_annot as an


def se(rows, verb=an.estimate_mean, **options):
    return verb(rows, "y", **options)["se"][0]


def cluster_se(rows):
    totals = rows.group_by("cluster").agg((pl.col("y") - rows["y"].mean()).sum())["y"]
    return (totals.var() * len(totals)) ** 0.5 / rows.height


@pytest.mark.parametrize("design", ["uniform", "census"])
def test_population_mean_drops_the_finite_population_correction(design):
    y = sample(design).filter("selected")["y"]
    assert se(sample(design), target="population") == pytest.approx(y.std() / len(y) ** 0.5, 1e-9)


def test_population_with_a_proxy_is_the_prediction_powered_variance():
    seen = sample().filter("selected")
    expected = (seen["y"] - seen["judge"]).var() * (1 / 150 - 1 / N) + seen["y"].var() / N
    found = se(sample(), target="population", proxy="judge", tune=False)
    assert found == pytest.approx(expected**0.5, 1e-9)


def test_population_of_the_designs_clusters():
    rows = an.declare(ROWS, selected=pl.col("cluster") < 25, cluster="cluster")
    assert se(rows, target="population") == pytest.approx(cluster_se(rows.filter("selected")), 1e-9)


def test_population_of_clusters_that_the_design_ignored():
    options = {"target": "population", "cluster": "cluster"}
    assert se(sample("census"), **options) == pytest.approx(cluster_se(ROWS), 1e-9)
    assert se(sample(), **options) == pytest.approx(cluster_se(sample().filter("selected")), 0.02)


def test_population_regression_on_a_census_is_the_sandwich():
    x, y = np.column_stack([np.ones(N), ROWS["x"]]), ROWS["y"].to_numpy()
    operator = np.linalg.pinv(x)
    expected = np.sqrt(operator**2 @ (y - x @ operator @ y) ** 2 * N / (N - 1))
    assert_allclose(TARGETS["gaussian"](sample("census"), target="population")["se"], expected)


def test_population_coefficients_on_a_census_are_least_squares():
    covariance = np.polyfit(UNITS["age"], SHARES @ ROWS["y"].to_numpy(), 1, cov=True)[1]
    result = TARGETS["coefficients"](sample("census"), target="population")
    assert_allclose(result["se"], np.sqrt(np.diag(covariance))[::-1], rtol=1e-9)


def test_population_difference_of_a_census_is_welchs():
    a, b = (ROWS.filter(group=name)["y"] for name in "ab")
    found = se(sample("census"), an.estimate_difference, between="group", target="population")
    assert found == pytest.approx((a.var() / len(a) + b.var() / len(b)) ** 0.5, 0.005)


def test_survey_file_with_weights_alone_already_stands_for_a_population():
    rows = an.declare(ROWS.head(100), weight="size")
    assert se(rows, target="population") == pytest.approx(se(rows), 1e-9)


@pytest.mark.parametrize("design", ["uniform", "stratified", "cluster", "poisson", "calibrated"])
@pytest.mark.parametrize("target", ["mean", "total", "ratio", "between", "coefficients"])
def test_bootstrap_is_near_the_formula(design, target):
    replicated = TARGETS[target](sample(design), variance="bootstrap")
    formula = TARGETS[target](sample(design))
    assert_allclose(replicated["estimate"], formula["estimate"], rtol=1e-12)
    assert_allclose(replicated["se"], formula["se"], rtol=0.07)


@pytest.mark.parametrize("variance", ["auto", "poisson", "hajek", "bootstrap"])
def test_certain_rows_add_no_variance(variance):
    rows = an.design_pps(ROWS, 200, pl.col("size") ** 8).annot.draw("id", seed=1, method="fixed")
    certain = pl.col("pi") == 1
    assert 20 < rows.filter(certain).height < 190
    wild = rows.with_columns(y=pl.when(certain).then(pl.col("y") * 1e4).otherwise("y"))
    assert se(wild, an.estimate_total, variance=variance) == pytest.approx(
        se(rows, an.estimate_total, variance=variance), 1e-9
    )


def test_bootstrap_does_not_depend_on_row_order():
    rows = sample("cluster")
    assert_same(*(an.estimate_mean(r, "y", variance="bootstrap") for r in (rows, rows.reverse())))


@pytest.mark.parametrize("variance", ["auto", "bootstrap"])
def test_stratum_with_one_cluster_adds_variance(variance):
    chosen = (pl.col("stratum") > 0) & (pl.col("cluster") < 30) | (pl.col("cluster") == 0)
    rows = an.declare(ROWS, selected=chosen, strata="stratum", cluster="cluster")
    others = se(rows, an.estimate_total, variance=variance, where=pl.col("stratum") > 0)
    assert se(rows, an.estimate_total, variance=variance) > 1.05 * others
    assert se(rows, variance=variance) > others / N
    alone = an.estimate_mean(rows, "y", variance=variance, by="stratum").row(0, named=True)
    assert alone["se"] is None
    assert alone["ci_high"] - alone["ci_low"] > ROWS["y"].std()


def test_spread_is_credited():
    design = an.design_uniform(ROWS.drop("influence"), 150)
    assert se(design.annot.draw("id", seed=1, spread="judge")) < 0.6 * se(sample())


def test_balance_is_credited():
    design = an.design_uniform(ROWS.drop("influence"), 150)
    assert se(design.annot.draw("id", seed=1, balance="judge")) < 0.6 * se(sample())


@pytest.mark.parametrize("design", ["cluster", "cube", "calibrated", "two phases"])
def test_covariance_gives_the_se_of_any_contrast(design):
    matrix = an.estimate_covariance(sample(design), "y")["covariance"].to_numpy().reshape(2, 2)
    contrasts = ["intercept", "age", {"intercept": 1, "age": -2}]
    result = an.estimate_coefficients(sample(design), "y", contrast=contrasts)
    weights = np.array([[1, 0], [0, 1], [1, -2]])
    assert_allclose(result["se"] ** 2, np.diag(weights @ matrix @ weights.T), rtol=1e-9)


def test_components_add_up():
    result = an.estimate_coefficients(sample("cube"), "flag", panel=PANEL)
    assert_allclose(result["design_se"], result["se"])
    assert_allclose(result["total_se"], np.hypot(result["design_se"], result["regression_se"]))
    assert_allclose(result["variance_ratio"], (result["design_se"] / result["total_se"]) ** 2)


def test_groups_too_small_to_gain_from_balance_get_the_variance_of_their_strata():
    rows = sample("cube").with_columns(part=pl.col("selected").cum_sum() // 2)
    found, plain = (an.estimate_total(rows, "y", by="part", variance=v) for v in ("auto", "hajek"))
    assert_allclose(found["se"].drop_nulls(), plain["se"].drop_nulls())


def test_memory_does_not_grow_with_the_square_of_the_groups():
    rows = pl.DataFrame({"id": range(400_000)}).with_columns(
        part=pl.col("id") // 4, size=pl.col("id") % 4 + 1.0, y=pl.col("id") % 3 == 0
    )
    drawn = an.draw(an.design_pps(rows, 100_000, "size"), "id", seed=1)
    assert an.estimate_mean(drawn, "y", by="part").height == 100_000


def test_a_topped_up_walk_compares_neighbours_of_one_wave():
    frame = pl.select(x=pl.int_range(4000)).with_columns(y=(pl.col("x") / 300).sin())
    first = frame.annot.design_uniform(50).annot.draw("x", seed=1, spread="x")
    sample = first.annot.top_up(50, seed=2)
    steps = np.diff(sample.filter("selected").sort("wave", "x")["y"].to_numpy())
    expected = (1 - 100 / 4000) * (steps**2).sum() / (2 * 100 * 99)
    assert sample.annot.estimate_mean("y")["se"].item() ** 2 == pytest.approx(expected)
