import numpy as np
import polars as pl
import pytest
from estimate.samples import ROWS, N, sample, width
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

import polars_annot as an

WEIGHT = pl.col("annot_weight")
VERBS = {"calibrate": lambda s: an.calibrate(s, "x"), "trim": lambda s: an.trim(s, 5)}


@pytest.mark.parametrize("design", ["uniform", "cluster", "poisson", "topped up"])
def test_calibration_reproduces_totals_and_counts(design):
    rows = an.calibrate(sample(design), ["x", "group"])
    for value in (pl.col("x"), pl.col("group") == "a", pl.col("group") == "b"):
        found, wanted = rows.select(a=(WEIGHT * value).sum(), b=value.sum()).row(0)
        assert found == pytest.approx(wanted, abs=1e-7)
    assert rows["annot_weight"].is_not_null().equals(rows["selected"])


def test_calibration_is_the_regression_weight():
    rows = an.calibrate(sample("poisson"), "x").filter("selected")
    base, x = 1 / rows["pi"].to_numpy(), np.column_stack([np.ones(rows.height), rows["x"]])
    slopes = np.linalg.solve(x.T * base @ x, [N, ROWS["x"].sum()] - base @ x)
    assert_allclose(rows["annot_weight"], base * (1 + x @ slopes), rtol=1e-9)


def test_default_is_the_influence_totals():
    rows = an.calibrate(sample("poisson")).with_columns(one=1.0)
    result = an.estimate_coefficients(rows, "one")
    assert_allclose(result["estimate"], [1, 0], atol=1e-9)


def test_calibrated_column_has_no_variance():
    result = an.estimate_total(sample("calibrated"), "x")
    assert result["estimate"][0] == pytest.approx(ROWS["x"].sum())
    assert result["se"][0] == pytest.approx(0, abs=1e-8)


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1e9, 0), (1, 1e6), (1, 1e9)])
def test_units_of_the_calibration_column_do_not_matter(scale, shift):
    moved = an.calibrate(sample().with_columns(pl.col("x") * scale + shift), "x")
    plain = an.calibrate(sample(), "x")
    assert_frame_equal(*(an.estimate_mean(rows, "y") for rows in (moved, plain)), rel_tol=1e-4)


def test_repeated_columns_change_nothing():
    twice = an.calibrate(sample().with_columns(again=2 * pl.col("x")), ["x", "again"])
    once = an.calibrate(sample(), "x")
    assert_frame_equal(*(an.estimate_mean(rows, "y") for rows in (twice, once)))


def test_weights_stay_non_negative():
    rows = pl.DataFrame({"x": range(40)})
    lopsided = an.declare(rows, selected=(pl.col("x") >= 30) | pl.col("x").is_in([10, 15]))
    weighted = an.calibrate(lopsided.with_columns(y=pl.col("x") % 3), "x")
    assert weighted["annot_weight"].min() >= 0
    assert weighted["annot_weight"].dot(weighted["x"]) == pytest.approx(780)
    assert 0 < an.estimate_mean(weighted, "y")["se"][0] < 2


def test_rows_that_are_certain_keep_a_census_exact():
    result = an.estimate_mean(an.calibrate(sample("census"), "x"), "y")
    assert result["estimate"][0] == pytest.approx(ROWS["y"].mean(), rel=1e-12)
    assert width(result)[0] == 0


def test_totals_out_of_reach_are_an_error():
    rows = an.declare(pl.DataFrame({"x": range(40)}), selected=pl.col("x") >= 30)
    with pytest.raises(an.DataError, match="No weights"):
        an.calibrate(rows, "x")
    with pytest.raises(an.DataError, match="No weights"):
        an.calibrate(rows, (pl.col("x") >= 5).cast(pl.String))


@pytest.mark.parametrize("gap", [None, float("nan"), float("inf")])
def test_calibration_column_must_be_known_everywhere(gap):
    rows = sample().with_columns(x=pl.when(pl.col("id") > 0).then("x").otherwise(gap))
    with pytest.raises(an.DataError, match="'x'"):
        an.calibrate(rows, "x")


def test_trim_caps_the_weights_and_bounds_the_bias():
    rows = an.trim(sample("poisson"), 5)
    drawn = rows.filter("selected")
    assert_allclose(drawn["annot_weight"], np.minimum(1 / drawn["pi"].to_numpy(), 5))
    result = an.estimate_total(rows, "flag")
    assert result["estimate"][0] == pytest.approx(drawn.filter("flag")["annot_weight"].sum())
    lost = (1 - 5 * rows["pi"]).clip(0).sum()
    assert result["bias_bound"][0] == pytest.approx(lost)
    assert width(result)[0] > lost


def test_cap_that_binds_nowhere_changes_nothing():
    result = an.estimate_mean(an.trim(sample("poisson"), 1000), "y")
    assert result["bias_bound"][0] == 0
    assert_frame_equal(result.drop("bias_bound"), an.estimate_mean(sample("poisson"), "y"))


@pytest.mark.parametrize("cap", [0.5, -1, float("nan"), "5"])
def test_bad_cap(cap):
    with pytest.raises(an.ArgumentError, match="max_weight"):
        an.trim(sample(), cap)


@pytest.mark.parametrize("verb", VERBS)
def test_lazy_equals_eager(verb):
    assert_frame_equal(VERBS[verb](sample().lazy()).collect(), VERBS[verb](sample()))


@pytest.mark.parametrize("verb", VERBS)
def test_only_a_whole_unadjusted_sample_is_taken(verb):
    for rows, remedy in [
        (sample("trimmed"), "already adjusted"),
        (sample("calibrated"), "already adjusted"),
        (sample().filter("selected"), "whole frame"),
        (an.design_uniform(ROWS, 5), "draw"),
    ]:
        with pytest.raises(an.SampleError, match=remedy):
            VERBS[verb](rows)


@pytest.mark.parametrize("verb", VERBS)
def test_edited_weights_are_refused(verb):
    with pytest.raises(an.SampleError):
        an.estimate_total(VERBS[verb](sample()).with_columns(WEIGHT * 2), "y")


def test_calibrate_needs_the_population():
    for rows in (an.declare(ROWS, weight="size"), sample("two phases")):
        with pytest.raises(an.SampleError, match="every row of the population"):
            an.calibrate(rows, "x")


def test_declared_weight_that_is_an_expression_can_be_trimmed():
    rows = an.trim(an.declare(ROWS, weight=pl.col("size") + 1), 3)
    assert rows["annot_weight"].max() == 3
