import sys

import numpy as np
import polars as pl
import pytest

import polars_annot as an


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    size = 50_000
    return pl.DataFrame(
        {"score": rng.lognormal(0, 3, size), "cost": rng.uniform(1, 3, size)}
    ).with_columns(group=pl.int_range(size) % 10 == 0)


@pytest.fixture
def estimates():
    return pl.DataFrame(
        {"model.name": ["b", "a", None], "label": "y", "term": "mean", "estimate": [0.2, None, 0.4]}
    ).with_columns(
        se=pl.col("estimate") / 10,
        ci_low=pl.col("estimate") - 0.1,
        ci_high=pl.col("estimate") + 0.1,
        n_labeled=100,
        n_effective=400.0,
    )


def embedded(chart):
    """The rows in the chart, which `to_dict` also checks against Vega-Lite's schema."""
    return sum(map(len, chart.to_dict()["datasets"].values()))


def test_estimates_keep_their_order_and_groups_without_labels(estimates):
    chart = estimates.lazy().annot.plot.estimates()
    assert embedded(chart) == 3
    assert chart.data.select("name", "estimate").rows() == [("b", 0.2), ("a", None), ("null", 0.4)]
    colored = estimates.annot.plot.estimates(color="model.name")
    assert embedded(colored) == 3
    assert colored.data.row(0) == pytest.approx(("y, mean", 0.2, 0.1, 0.3, "b", None))


def test_probabilities_follow_the_sorted_pi_in_few_points(frame):
    design = frame.annot.design_optimal(500)
    chart = design.lazy().annot.plot.probabilities()
    steps, pi = chart.layer[0].data.head(-1), design["pi"].sort(descending=True)
    assert embedded(chart) < 400
    assert steps["pi"].to_numpy() == pytest.approx(pi.gather(steps["rank"]).to_numpy(), rel=0.06)
    assert chart.layer[1].data.item() == pytest.approx(0.01)


def test_probabilities_by_stratum(frame):
    chart = frame.annot.design_stratified(
        100, "group", allocation="equal"
    ).annot.plot.probabilities()
    assert embedded(chart) == 3
    assert chart.layer[0].data["pi"].to_list() == pytest.approx([50 / 45_000, 50 / 5000])


@pytest.mark.parametrize("cost", [None, "cost"])
def test_error_curve_is_the_risk_of_the_design_at_each_budget(frame, cost):
    chart = frame.annot.design_optimal(2000, cost=cost).annot.plot.error_curve()
    assert embedded(chart) < 400
    own, uniform = chart.data.partition_by("sampling")
    total = frame["cost"].sum() if cost else frame.height
    for place in (0, 20, -1):
        budget = own["budget"][place]
        pi = frame.annot.design_optimal(budget, cost=cost)["pi"]
        assert own["error"][place] ** 2 == pytest.approx((frame["score"] * (1 / pi - 1)).sum())
        assert uniform["error"][place] ** 2 == pytest.approx(
            frame["score"].sum() * (total / budget - 1)
        )


def test_error_curve_of_an_estimate(estimates):
    chart = estimates.annot.plot.error_curve(most=400)
    assert embedded(chart) < 400
    ends = chart.data.filter(name="b").group_by("sampling", maintain_order=True)
    ends = ends.agg(first=pl.col("error").first(), last=pl.col("error").last()).drop("sampling")
    assert ends.to_numpy() == pytest.approx(np.array([[0.02, 0.01], [0.04, 0.02]]))


def test_traces_are_thinned_evenly_and_show_the_largest_bins():
    index = pl.int_range(4 * 10 * 2000)
    draws = pl.select(chain=index % 4, draw=index // 40, bin=index // 4 % 10)
    draws = draws.with_columns(value=pl.col("bin") + pl.col("draw") / 1e4)
    chart = draws.annot.plot.traces()
    assert 4000 < embedded(chart) <= 5000
    assert chart.data["bin"].unique(maintain_order=True).to_list() == list("456789")
    assert chart.data.filter(bin="9", chain=3)["draw"].to_list() == list(range(0, 2000, 10))
    assert set(draws.annot.plot.traces(bins=[2]).data["bin"]) == {"2"}
    with pytest.raises(an.ArgumentError, match="must be among"):
        draws.annot.plot.traces(bins=[12])


def test_wrong_frames_are_refused(frame):
    plain = frame.drop("score")
    for chart, message in [
        (frame.annot.plot.estimates, "result of an `estimate_"),
        (frame.annot.plot.traces, "Posterior.draws"),
        (frame.annot.plot.probabilities, "needs a frame with a design"),
        (plain.annot.design_uniform(5).annot.plot.error_curve, "has no score"),
        (frame.annot.design_cluster(1, "group").annot.plot.error_curve, "cluster"),
    ]:
        with pytest.raises(an.AnnotError, match=message):
            chart()


def test_missing_extra_is_named(estimates, monkeypatch):
    monkeypatch.setitem(sys.modules, "altair", None)
    with pytest.raises(ImportError, match=r"polars-annot\[plot\]"):
        estimates.annot.plot.estimates()
