"""Samples too small to show a variance or a range."""

import math

import numpy as np
import polars as pl
import pytest

import polars_annot as an

RANDOM = np.random.default_rng(0)
FRAME = pl.DataFrame({"x": RANDOM.random(200) + 1, "y": 5 * RANDOM.random(200)}).with_row_index(
    "id"
)
FRAME = FRAME.with_columns(cluster=pl.col("id") // 4, good=pl.col("id") % 3 == 0, says=True)
ONE_UNIT = {
    "row": an.declare(FRAME, selected=pl.col("id") == 3),
    "cluster": an.declare(FRAME, selected=pl.col("cluster") == 0, cluster="cluster"),
}


@pytest.mark.parametrize("unit", ONE_UNIT)
@pytest.mark.parametrize("options", [{}, {"proxy": "id"}])
def test_a_ratio_from_one_unit_has_no_standard_error(unit, options):
    found = an.estimate_ratio(ONE_UNIT[unit], "y", "x", **options)
    assert found.select("se", "ci_low", "ci_high").row(0) == (None, 0, math.inf)
    metrics = an.estimate_classifier(ONE_UNIT[unit], "good", prediction="says", **options)
    assert set(metrics.select("se", "ci_low", "ci_high").rows()) == {(None, 0, 1)}


def test_a_ratio_in_a_group_that_is_one_certain_row_is_exact():
    frame = FRAME.with_columns(alone=pl.col("id") == 0)
    sample = an.declare(frame, selected=pl.col("id") < 20, strata="alone")
    found = an.estimate_ratio(sample, "y", "x", by="alone").row(1, named=True)
    assert found["se"] == 0
    assert found["ci_low"] == found["ci_high"] == pytest.approx(frame["y"][0] / frame["x"][0])


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_a_line_through_every_label_has_no_standard_error(family):
    two, three = (
        an.estimate_regression(
            an.declare(FRAME, selected=pl.col("id") < n), "y", "x", family=family
        )
        for n in (2, 3)
    )
    assert set(two.select("se", "ci_low", "ci_high").rows()) == {(None, -math.inf, math.inf)}
    assert (three["se"] > 0).all(ignore_nulls=False)


def test_a_few_small_labels_are_not_taken_for_proportions():
    frame = pl.DataFrame({"y": [0.6, 0.9, 0.7, 0.8, 0.95, *[3.0] * 95]}).with_row_index("id")
    few, more = (an.declare(frame, selected=pl.col("id") < n) for n in (2, 5))
    assert an.estimate_mean(few, "y")["ci_high"].item() > 1
    assert an.estimate_mean(more, "y")["ci_high"].item() <= 1
