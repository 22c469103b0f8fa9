"""Kinds of label."""

import polars as pl
import pytest
from estimate.samples import FIGURES, ROWS, N, assert_same, sample, width

import polars_annot as an

KINDS = ["low", "mid", "top"]


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical, pl.Enum(KINDS)])
def test_each_class_is_its_indicator(dtype):
    rows = sample("cluster").with_columns(pl.col("kind").cast(dtype))
    result = an.estimate_mean(rows, "kind")
    each = pl.concat(an.estimate_mean(rows, pl.col("kind") == kind) for kind in KINDS)
    assert result["class"].to_list() == KINDS
    assert_same(result.select(FIGURES), each.select(FIGURES))


@pytest.mark.parametrize("proxy", [None, "judge"])
@pytest.mark.parametrize("by", [None, "group"])
def test_class_shares_add_up_to_one(proxy, by):
    result = an.estimate_mean(sample("poisson"), "kind", proxy=proxy, by=by)
    assert result["estimate"].sum() == pytest.approx(2 if by else 1, abs=1e-9)


def test_unseen_class_of_an_enum_is_not_ruled_out():
    rows = sample().with_columns(pl.col("kind").cast(pl.Enum([*KINDS, "unseen"])))
    result = an.estimate_mean(rows, "kind").filter(pl.col("class") == "unseen")
    assert result.select("estimate", "ci_low").row(0) == (0, 0)
    assert 0.005 < result["ci_high"][0] < 0.05


def test_soft_labels_give_a_row_a_column():
    rows = sample().with_columns(yes=1 / (1 + (5 - pl.col("y")).exp()))
    result = an.estimate_mean(rows.with_columns(no=1 - pl.col("yes")), ["no", "yes"])
    assert result["label"].to_list() == ["no", "yes"]
    assert result["estimate"][1] == pytest.approx(rows.filter("selected")["yes"].mean())
    assert result["estimate"].sum() == pytest.approx(1)
    assert result["se"][0] == pytest.approx(result["se"][1])


@pytest.mark.parametrize("dtype", [pl.UInt8, pl.Int64, pl.Float32, pl.Decimal(9, 2)])
def test_numeric_dtype_changes_nothing(dtype):
    rows = sample().with_columns(pl.col("events").cast(dtype))
    assert_same(an.estimate_total(rows, "events"), an.estimate_total(sample(), "events"))


@pytest.mark.parametrize("value", [False, True, 0.0, 3.0, -2.0])
@pytest.mark.parametrize("verb", [an.estimate_mean, an.estimate_total])
def test_constant_label_has_some_width(verb, value):
    result = verb(sample().with_columns(y=value), "y")
    truth = value * (N if verb is an.estimate_total else 1)
    assert result["estimate"][0] == pytest.approx(truth)
    assert width(result)[0] > 1e-3


def test_interval_stays_within_the_stated_range():
    rows = an.declare(ROWS.with_columns(y=pl.col("id") % 2 + 4), selected=pl.col("id") < 3)
    low, high = an.estimate_mean(rows, "y", label_range=(1, 5)).select(FIGURES[2:]).row(0)
    assert 1 <= low < high <= 5


def test_one_label_has_no_standard_error():
    result = an.estimate_mean(an.declare(ROWS, selected=pl.col("id") == 0), "flag")
    seen = ROWS["flag"][0]
    assert result["se"][0] is None
    assert result.select("ci_low", "ci_high").row(0) == (seen / N, (seen + N - 1) / N)


def test_uniform_sample_is_worth_its_size():
    assert an.estimate_mean(sample(), "y")["n_effective"][0] == pytest.approx(150)
    assert an.estimate_total(sample(), "y")["n_effective"][0] == pytest.approx(150)


def test_labels_in_hand_bound_the_mean_and_unseen_ones_bound_its_worth():
    flagged = pl.col("id") < 12
    rows = ROWS.with_columns(y=flagged, flagged=flagged)
    rows = an.declare(rows, selected=pl.col("id") < 72, strata="flagged")
    result = an.estimate_mean(rows, "y")
    assert result["ci_low"][0] == pytest.approx(12 / N)
    assert result["n_effective"][0] < N / 2
