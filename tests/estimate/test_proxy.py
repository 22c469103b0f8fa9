"""Proxies of every quality. The tuned fit is held to what it gains, not to its values."""

import numpy as np
import polars as pl
import pytest
from estimate.samples import DESIGNS, ROWS, TARGETS, N, assert_same, sample, truths
from numpy.testing import assert_allclose

import polars_annot as an

JUDGE, SOME, FEW = pl.col("judge"), pl.col("id") % 17 == 0, pl.col("id") % 200 == 0
DAMAGED = {
    "null": pl.when(~SOME).then(JUDGE),
    **{
        str(stray): pl.when(SOME).then(stray).otherwise(JUDGE)
        for stray in (np.nan, np.inf, -np.inf, -999.0, 1e300)
    },
    "stray where unselected": pl.when(FEW & ~pl.col("selected")).then(-999.0).otherwise(JUDGE),
    "text": JUDGE.round().cast(pl.String),
    "text with nulls": pl.when(~SOME).then(JUDGE.round().cast(pl.String)).cast(pl.Categorical),
    "integer": JUDGE.round().cast(pl.Int8),
    "reversed": -JUDGE,
}
USELESS = {
    "constant": pl.lit(1.0),
    "null": pl.lit(None, pl.Float64),
    "null text": pl.lit(None, pl.String),
    "one text": pl.lit("a"),
    "distinct text": pl.col("id").cast(pl.String),
    "noise": pl.col("size"),
}


def with_proxy(value, target="mean", **options):
    return TARGETS[target](sample().with_columns(p=value), proxy="p", **options)


@pytest.mark.parametrize("name", DAMAGED)
def test_damaged_proxy_still_helps(name):
    estimate, se = with_proxy(DAMAGED[name]).select("estimate", "se").row(0)
    assert se < 0.7 * an.estimate_mean(sample(), "y")["se"][0]
    assert abs(estimate - ROWS["y"].mean()) < 4 * se


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", ["null", "nan", "inf", "-999.0", "text with nulls"])
def test_damaged_proxy_suits_every_target(name, target):
    result = with_proxy(DAMAGED[name], target, level=0.999999)
    assert (result["ci_low"].to_numpy() <= truths()[target]).all()
    assert (result["ci_high"].to_numpy() >= truths()[target]).all()


@pytest.mark.parametrize("name", USELESS)
@pytest.mark.parametrize("target", ["mean", "total", "quantile", "gaussian", "classifier"])
def test_useless_proxy_costs_next_to_nothing(name, target):
    alone = TARGETS[target](sample())["se"].to_numpy()
    assert (with_proxy(USELESS[name], target)["se"].to_numpy() < 1.1 * alone).all()


def test_many_noisy_proxies_neither_cost_nor_flatter():
    noise = pl.DataFrame(np.random.RandomState(1).normal(size=(N, 30)))
    rows = sample().hstack(noise)
    alone = an.estimate_mean(rows, "y")["se"][0]
    assert an.estimate_mean(rows, "y", proxy=noise.columns)["se"][0] == pytest.approx(alone, 0.05)
    assert an.estimate_mean(rows, "y", proxy=["judge", *noise.columns])["se"][0] < 0.5 * alone


@pytest.mark.parametrize("target", ["mean", "quantile", "gaussian", "coefficients"])
def test_units_of_the_proxy_do_not_matter(target):
    plain, moved = with_proxy(JUDGE, target), with_proxy(1000 * JUDGE + 1e5, target)
    assert_allclose(moved["se"], plain["se"], rtol=0.05)


def test_untuned_is_the_difference_estimator():
    rows = sample("poisson")
    misses = rows.filter("selected").select(((pl.col("y") - JUDGE) / pl.col("pi")).sum()).item()
    result = an.estimate_mean(rows, "y", proxy="judge", tune=False)
    assert result["estimate"][0] == pytest.approx(rows["judge"].mean() + misses / N, rel=1e-12)


@pytest.mark.parametrize("target", ["mean", "total", "gaussian", "coefficients", "shares"])
def test_perfect_untuned_proxy_gives_the_census_value(target):
    result = with_proxy(pl.col("y"), target, tune=False)
    assert_allclose(result["estimate"], truths()[target], rtol=0.02 * (target == "gaussian") + 1e-9)
    assert (result["ci_high"] > result["ci_low"]).all()


def test_untuned_text_proxy_predicts_each_class():
    result = with_proxy(pl.col("kind"), "classes", tune=False)
    assert_allclose(result["estimate"], truths()["classes"], rtol=1e-9)


def test_nan_proxy_is_a_null_one():
    for tune in (True, False):
        assert_same(with_proxy(DAMAGED["nan"], tune=tune), with_proxy(DAMAGED["null"], tune=tune))


@pytest.mark.parametrize("tune", [True, False])
@pytest.mark.parametrize("target", ["mean", "total", "gaussian"])
def test_two_phases_read_the_proxy_on_scored_rows_only(target, tune):
    rows = sample("two phases")
    assert 0 < rows["judge"].null_count() < N
    filled = rows.with_columns(JUDGE.fill_null(1000.0))
    assert_same(*(TARGETS[target](r, proxy="judge", tune=tune) for r in (rows, filled)))


def test_two_phases_add_the_variance_of_the_first():
    rows = DESIGNS["two phases"](ROWS).with_columns(p=pl.when("scored").then("y"))
    scored = rows.filter("scored")["y"]
    result = an.estimate_mean(rows, "y", proxy="p", tune=False)
    assert result["estimate"][0] == pytest.approx(scored.mean())
    seen = rows.filter("selected")["y"].var()
    assert result["se"][0] == pytest.approx((seen * (1 / len(scored) - 1 / N)) ** 0.5, rel=0.03)
