"""The charts of what the verbs really return."""

import numpy as np
import polars as pl
import pytest

import polars_annot as an

RNG = np.random.default_rng(0)
ROWS = pl.DataFrame({"x": RNG.normal(size=2000), "noise": RNG.normal(size=2000)}).with_columns(
    id=pl.int_range(2000),
    group=pl.format("g{}", pl.int_range(2000) % 3),
    y=pl.col("x") + pl.col("noise") > 0,
    kind=pl.when(pl.col("noise") > 1).then(pl.lit("high")).otherwise(pl.lit("low")),
)
ESTIMATES = {
    "mean": lambda sample: an.estimate_mean(sample, "y", proxy="x"),
    "classes": lambda sample: an.estimate_mean(sample, "kind", by="group"),
    "difference": lambda sample: an.estimate_difference(sample, "y", between="group"),
    "classifier": lambda sample: an.estimate_classifier(sample, "y", pl.col("x") > 0),
    "quantile": lambda sample: an.estimate_quantile(sample, "noise", [0.25, 0.5]),
    "regression": lambda sample: an.estimate_regression(sample, "y", ["x", "group"]),
    "bootstrap": lambda _: an.bootstrap(ROWS, pl.mean("x"), by="group", replicates=50, seed=1),
}


@pytest.fixture(scope="module")
def sample():
    return an.design_stratified(ROWS, 90, "group").annot.draw("id", seed=1).annot.top_up(60, seed=2)


def drawn(chart):
    """The chart's rows, once its specification has passed Vega-Lite's schema."""
    chart.to_dict()
    return chart.data


@pytest.mark.parametrize("verb", ESTIMATES)
def test_every_row_of_a_result_has_its_own_line(sample, verb):
    table = ESTIMATES[verb](sample)
    rows = drawn(table.annot.plot.estimates())
    assert rows["name"].n_unique() == table.height
    figures = ["estimate", "ci_low", "ci_high"]
    assert rows.select(figures).equals(table.select(figures))
    assert rows["note"].null_count() == table.height


def test_rows_without_an_interval_say_why(sample):
    unlabelled = an.estimate_mean(sample, "y", by="selected")
    assert drawn(unlabelled.annot.plot.estimates())["note"].to_list() == ["no labels", None]
    never = an.estimate_classifier(sample, "y", pl.col("x") > 100)
    assert drawn(never.annot.plot.estimates()).filter(name="precision")["note"][0] == "undefined"
    open_ended = unlabelled.tail(1).with_columns(ci_high=float("inf"))
    assert drawn(open_ended.annot.plot.estimates())["note"][0] == "no finite interval"


def test_zero_is_marked_only_where_the_sign_is_in_question(sample):
    charts = (ESTIMATES[verb](sample).annot.plot.estimates() for verb in ("mean", "regression"))
    marked = [any("datum" in x.to_dict()["encoding"]["x"] for x in c.layer) for c in charts]
    assert marked == [False, True]


def test_error_curve_starts_at_the_estimate(sample):
    table = ESTIMATES["mean"](sample)
    own, uniform = drawn(table.annot.plot.error_curve()).partition_by("sampling")
    assert own.select("budget", "error").row(0) == pytest.approx((150, table["se"][0]))
    assert (own["error"] < uniform["error"]).all()


def test_error_curve_starts_at_the_risk_in_the_summary():
    design = an.design_pps(ROWS, 100, pl.col("x").abs() + 0.1)
    start = drawn(design.annot.plot.error_curve())["error"][0]
    assert start**2 == pytest.approx(design.annot.design_summary()["risk"][0])


def test_probabilities_after_a_top_up_look_as_equal_as_they_are(sample):
    chart = sample.annot.plot.probabilities()
    assert chart.layer[0].data["pi"].to_list() == pytest.approx([0.075] * 3, rel=0.01)
    low, high = chart.to_dict()["layer"][0]["encoding"]["x"]["scale"]["domain"]
    assert low < 0.075 / 2 and 2 * 0.075 < high <= 1


def test_posterior():
    rows = pl.DataFrame(np.random.default_rng(1).dirichlet([1, 2, 3], 50), schema=["a", "b", "c"])
    posterior = an.gibbs(rows, rows.columns, draws=100, seed=1)
    assert drawn(posterior.summary().annot.plot.estimates())["name"].to_list() == rows.columns
    traces = drawn(posterior.draws().annot.plot.traces(bins="b"))
    assert traces["value"].mean() == pytest.approx(posterior.summary()["estimate"][1])
