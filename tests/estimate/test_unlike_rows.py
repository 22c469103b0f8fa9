"""Intervals hold, and stay useful, where the frame has rows unlike any that was sampled."""

import numpy as np
import polars as pl
import pytest

import polars_annot as an
from polars_annot.estimate import features

ROWS, DRAWS = 6000, 200
RANDOM = np.random.default_rng(0)
SIZE = RANDOM.pareto(1.7, ROWS) + 0.05
GROUP, LEVEL = RANDOM.integers(3, size=ROWS), np.minimum(RANDOM.zipf(1.5, ROWS), 300)
NOISE = RANDOM.normal(size=ROWS)
FRAME = pl.DataFrame(
    {
        "size": SIZE,
        "squared": SIZE**2,
        "coded": np.where(RANDOM.random(ROWS) < 0.003, 1e7, SIZE),
        "group": GROUP,
        "level": LEVEL.astype(str),
        "cluster": RANDOM.zipf(1.6, ROWS) % 97 + 97 * RANDOM.integers(8, size=ROWS),
        "noise": NOISE,
        "close": SIZE + NOISE / 10,
        "by_group": SIZE * (1 + GROUP) + NOISE / 10,
        "by_level": RANDOM.normal(size=301)[LEVEL] + NOISE / 20,
        "audited": SIZE * np.where(RANDOM.random(ROWS) < 0.03, RANDOM.lognormal(size=ROWS), 1),
    }
)


def study(design, label, by=None, **options):
    """Each group's coverage, root mean squared error, mean square `se`, and median width."""
    draws = (an.draw(design, seed=seed) for seed in range(DRAWS))
    found = pl.concat(an.estimate_mean(sample, label, by=by, **options) for sample in draws)
    truth = FRAME.group_by(by or pl.lit(0)).agg(truth=pl.col(label).mean())
    found = found.join(truth, on=by) if by else found.with_columns(truth=truth["truth"].item())
    return found.group_by(by or "label").agg(
        covered=pl.col("truth").is_between("ci_low", "ci_high").mean(),
        error=((pl.col("estimate") - pl.col("truth")) ** 2).mean().sqrt(),
        se=(pl.col("se") ** 2).mean().sqrt(),
        width=(pl.col("ci_high") - pl.col("ci_low")).median(),
    )


@pytest.mark.parametrize(("proxy", "share"), [("size", 0.25), ("squared", 0.7), ("coded", 0.7)])
def test_a_close_proxy_with_a_long_tail(proxy, share):
    found = study(an.design_uniform(FRAME, 300), "close", proxy=proxy)
    assert found["covered"].item() >= 0.93
    assert found["error"].item() < share * FRAME["close"].std() / 300**0.5


def test_groups_with_slopes_and_ranges_of_their_own():
    found = study(an.design_uniform(FRAME, 450), "by_group", by="group", proxy="size")
    assert found["covered"].min() >= 0.93


@pytest.mark.parametrize("most_levels", [15, 100])
def test_a_proxy_with_many_rare_levels(monkeypatch, most_levels):
    monkeypatch.setattr(features, "_MOST_LEVELS", most_levels)
    found = study(an.design_uniform(FRAME, 80), "by_level", proxy="level")
    assert found["se"].item() == pytest.approx(found["error"].item(), rel=0.15)


def test_an_audit_by_size_that_finds_few_errors():
    assert study(an.design_pps(FRAME, 150, "size"), "audited")["covered"].item() >= 0.93


def test_small_clusters_do_not_set_the_width_for_large_ones():
    found = study(an.design_cluster(FRAME, 40, "cluster"), "noise")
    assert found["covered"].item() >= 0.93
    assert found["width"].item() < 4 * 3.92 * found["error"].item()


def test_a_total_that_misses_its_largest_cluster():
    frame = pl.DataFrame({"cluster": [0] * 300 + list(range(1, 701)), "y": 10 + NOISE[:1000]})
    sample = an.declare(frame, selected=pl.col("cluster") % 10 == 5, cluster="cluster")
    estimate, low, high = (
        an.estimate_total(sample, "y").select("estimate", "ci_low", "ci_high").row(0)
    )
    assert estimate < 0.75 * frame["y"].sum()
    assert low < frame["y"].sum() < high


def test_a_group_of_rows_smaller_than_any_label_seen():
    size = np.concatenate([np.full(3000, 1.0), np.linspace(50, 500, 200)])
    frame = pl.DataFrame({"y": size * (1 + NOISE[:3200] / 20), "pi": size / 1000})
    frame = frame.with_columns(chosen=(pl.int_range(3200) % 4 == 0) & (pl.col("pi") > 0.01))
    found = an.estimate_mean(an.declare(frame, selected="chosen", pi="pi"), "y")
    assert frame["y"].mean() < frame.filter("chosen")["y"].min()
    assert found["ci_low"].item() < frame.filter("chosen")["y"].min()


def slope_coverage(frame, truth, family="gaussian"):
    design = an.design_uniform(frame, 100)
    samples = (an.draw(design, seed=seed) for seed in range(DRAWS))
    slopes = pl.concat(an.estimate_regression(s, "y", "size", family=family)[1] for s in samples)
    return slopes.select(pl.lit(truth).is_between("ci_low", "ci_high").mean()).item()


def test_a_slope_that_rests_on_rows_far_out():
    frame = FRAME.with_columns(y=pl.col("size") * (1 + pl.col("noise") / 5))
    assert slope_coverage(frame, np.polyfit(frame["size"], frame["y"], 1)[0]) >= 0.93


def test_an_exact_proxy_is_followed_past_the_sample():
    frame = pl.DataFrame({"x": np.arange(200.0)}).with_columns(y=3 * pl.col("x") + 1)
    sample = an.declare(frame, selected=(pl.col("x") < 160) & (pl.col("x") % 2 == 0))
    found = an.estimate_mean(sample, "y", proxy="x")
    assert found["estimate"].item() == pytest.approx(frame["y"].mean(), rel=1e-3)


def test_giants_that_follow_another_line():
    giant = pl.col("size").rank(descending=True) <= 4
    frame = FRAME.head(400).with_columns(y=pl.col("size") * (1 + giant / 2) + pl.col("noise") / 10)
    assert slope_coverage(frame, np.polyfit(frame["size"], frame["y"], 1)[0]) >= 0.93


def test_a_log_link_on_a_feature_with_a_long_tail():
    frame = FRAME.with_columns(y=np.random.default_rng(1).poisson(3 * SIZE))
    census = an.declare(frame, selected=pl.lit(True))
    truth = an.estimate_regression(census, "y", "size", family="poisson")["estimate"][1]
    assert slope_coverage(frame, truth, "poisson") >= 0.93


@pytest.mark.parametrize(
    ("design", "whole"),
    [
        (lambda frame: an.design_uniform(frame, 50), SIZE),
        (lambda frame: an.design_cluster(frame, 15, "cluster"), 1 + GROUP),
    ],
)
def test_a_ratio_is_about_as_sure_as_the_paired_difference_behind_it(design, whole):
    frame = FRAME.with_columns(whole=whole, half=whole / 2, part=whole * (0.5 + NOISE / 10))
    samples = [an.draw(design(frame), seed=seed) for seed in range(DRAWS)]
    ratios = pl.concat(an.estimate_ratio(sample, "part", "whole") for sample in samples)
    gaps = pl.concat(an.estimate_difference(sample, "part", other="half") for sample in samples)
    truth = pl.lit(frame["part"].sum() / frame["whole"].sum())
    assert ratios.select(truth.is_between("ci_low", "ci_high").mean()).item() >= 0.93
    ratio, gap = ((found["ci_high"] - found["ci_low"]).median() for found in (ratios, gaps))
    assert ratio < 1.7 * gap / frame["whole"].mean()


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("options", [{}, {"proxy": "squared"}, {"target": "population"}])
def test_a_ratio_from_one_label_may_be_anything(options):
    row = pl.int_range(ROWS)
    frame = FRAME.with_columns(late=row >= 3000, more=pl.col("size") * (2 + pl.col("group")))
    sample = an.declare(frame, selected=(row < 40) | (row == 4000))
    found = an.estimate_ratio(sample, "more", "size", by="late", **options)
    assert found.filter("late").select("ci_low", "ci_high").row(0) == (0, np.inf)
