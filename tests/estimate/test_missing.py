"""Selected rows whose labels never came back."""

import polars as pl
import pytest
from estimate.samples import ROWS, TARGETS, assert_same, hide, sample, width

import polars_annot as an

LOST = pl.col("id") % 7 == 0
every_target = pytest.mark.parametrize("target", TARGETS)


def options_for(target, missing):
    numeric = target not in ("share", "classes", "classifier", "binomial", "effect")
    return {"missing": missing} | ({"label_range": (-5, 15)} if numeric else {})


@every_target
def test_default_counts_them_and_names_the_options(target):
    count = sample().filter("selected", LOST).height
    with pytest.raises(an.DataError, match=rf"{count} of the 150 .*reweight.*bounds"):
        TARGETS[target](hide(sample(), LOST))


def test_nan_is_missing():
    rows = hide(sample(), LOST)
    nans = rows.with_columns(pl.col("y").fill_null(float("nan")))
    assert_same(*(an.estimate_mean(r, "y", missing="reweight") for r in (rows, nans)))


def test_gap_outside_where_is_no_error():
    assert_same(*(an.estimate_mean(r, "y", where=~LOST) for r in (hide(sample(), LOST), sample())))


@every_target
def test_reweight_is_the_smaller_stratified_sample(target):
    rows = sample("stratified")
    kept = ROWS.with_columns(kept=rows["selected"] & ~rows.select(LOST).to_series())
    smaller = an.declare(kept, selected="kept", strata="stratum", id="id")
    assert_same(
        TARGETS[target](hide(rows, LOST), missing="reweight").select("estimate", "se", "n_labeled"),
        TARGETS[target](smaller).select("estimate", "se", "n_labeled"),
    )


@every_target
@pytest.mark.parametrize("proxy", [None, "judge"])
def test_bounds_hold_the_estimate_of_any_filling(proxy, target):
    rows = hide(sample(), LOST)
    result = TARGETS[target](rows, proxy=proxy, **options_for(target, "bounds"))
    for y, flag, kind in ((-5, False, "low"), (15, True, "top")):
        fills = {"y": y, "flag": flag, "kind": kind, "events": max(y, 0)}
        filled = rows.with_columns(pl.col(name).fill_null(value) for name, value in fills.items())
        value = TARGETS[target](filled, proxy=proxy)["estimate"]
        assert (result["ci_low"] <= value + 1e-9).all()
        assert (result["ci_high"] >= value - 1e-9).all()


def test_bounds_of_a_census_are_the_two_extremes():
    rows = hide(sample("census"), LOST)
    result = an.estimate_mean(rows, "flag", missing="bounds")
    extremes = [rows["flag"].fill_null(value).mean() for value in (False, True)]
    assert result.select("ci_low", "ci_high").row(0) == pytest.approx(extremes)


def test_bounds_obey_the_level():
    rows = hide(sample(), LOST)
    narrow, wide = (an.estimate_mean(rows, "flag", missing="bounds", level=p) for p in (0.5, 0.99))
    assert width(narrow) < width(wide)


def test_bounds_need_the_range_of_a_numeric_label():
    with pytest.raises(an.DataError, match="label_range"):
        an.estimate_mean(hide(sample(), LOST), "y", missing="bounds")


def test_stratum_without_labels_cannot_be_reweighted():
    rows = hide(sample("stratified"), pl.col("stratum") == 2)
    with pytest.raises(an.DataError, match=r"strata.*2.*bounds"):
        an.estimate_mean(rows, "y", missing="reweight")


@every_target
@pytest.mark.parametrize("missing", ["raise", "reweight"])
def test_no_labels_at_all_is_an_error(missing, target):
    with pytest.raises(an.DataError, match=r"no value|No label"):
        TARGETS[target](hide(sample(), pl.col("selected")), missing=missing)


def test_no_labels_at_all_bound_nothing():
    result = an.estimate_mean(hide(sample(), pl.col("selected")), "flag", missing="bounds")
    assert result.select("ci_low", "ci_high", "n_labeled").row(0) == (0, 1, 0)


def test_no_labels_at_all_do_not_make_a_number_a_proportion():
    with pytest.raises(an.DataError, match="label_range"):
        an.estimate_mean(hide(sample(), pl.col("selected")), "y", missing="bounds")


@every_target
@pytest.mark.parametrize("proxy", [None, "judge"])
def test_empty_poisson_draw_gives_nulls(proxy, target):
    rows = ROWS.with_columns(p=1e-12).annot.design_given("p")
    empty = rows.annot.draw("id", seed=1, method="poisson")
    if target == "classes":
        with pytest.raises(an.DataError, match="No selected row"):
            TARGETS[target](empty, proxy=proxy)
        return
    result = TARGETS[target](empty, proxy=proxy)
    assert result["estimate"].null_count() == result.height > 0
