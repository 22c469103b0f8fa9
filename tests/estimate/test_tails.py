import numpy as np
import polars as pl
import pytest

from polars_annot.estimate.tails import growth_with, overhang

ROWS = 10_000
RANDOM = np.random.default_rng(0)
HEAVY = {
    "lognormal": RANDOM.lognormal(0, 2, ROWS),
    "Pareto": RANDOM.pareto(1.5, ROWS),
    "losses": -RANDOM.lognormal(0, 2, ROWS),
}
LIGHT = {
    "normal": RANDOM.normal(size=ROWS),
    "ratings": RANDOM.binomial(12, 0.6, ROWS) / 3 + 1,
    "capped": np.minimum(RANDOM.lognormal(0, 0.5, ROWS), 1.5),
}


def estimates(labels, n, draws):
    frame = pl.DataFrame(labels)
    design = frame.annot.design_uniform(n)
    found = pl.concat(
        design.annot.draw(seed=s).annot.estimate_mean(list(labels)) for s in range(draws)
    )
    return found.join(frame.mean().unpivot(variable_name="label", value_name="truth"), on="label")


def test_heavy_tails_are_covered():
    found = estimates(HEAVY, 100, 400)
    covered = found.group_by("label").agg(pl.col("truth").is_between("ci_low", "ci_high").mean())
    assert covered["truth"].min() >= 0.93


def test_a_uniform_sample_of_a_heavy_tail_is_worth_its_size():
    assert estimates(HEAVY, 100, 5)["n_effective"].to_numpy() == pytest.approx(100, rel=0.05)


def test_light_tails_pay_little():
    found = estimates(LIGHT, 100, 100)
    assert ((found["ci_high"] - found["ci_low"]) / (3.92 * found["se"])).max() < 1.1


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("options", [{}, {"by": "half"}, {"proxy": "size"}])
def test_a_draw_by_a_size_that_predicts_the_label_keeps_its_gain(sign, options):
    rng = np.random.default_rng(1)
    size = rng.lognormal(0, 1.5, ROWS)
    frame = pl.DataFrame({"size": size, "y": sign * size * rng.lognormal(0, 0.2, ROWS)})
    frame = frame.with_columns(half=pl.int_range(ROWS) % 2)
    design = frame.annot.design_pps(200, "size")
    found = pl.concat(
        design.annot.draw(seed=s).annot.estimate_total("y", **options) for s in range(200)
    )
    truth = frame.group_by("half").agg(pl.sum("y")).sort("half")["y"].to_numpy()
    truth = np.tile(truth, 200) if "by" in options else truth.sum()
    assert ((found["ci_low"] <= truth) & (found["ci_high"] >= truth)).mean() >= 0.92
    assert ((found["ci_high"] - found["ci_low"]) / (3.92 * found["se"])).median() < 1.2


def test_the_worst_case_does_not_lean_on_the_sizes():
    frame = pl.select(size=pl.int_range(1, 101)).with_columns(y=pl.col("size") * 1.0)
    sample = frame.annot.design_pps(20, "size").annot.draw(seed=1)
    least = sample.filter("selected").sort("size").row(0, named=True)
    sample = sample.with_columns(pl.when(pl.col("size") != least["size"]).then("y"))
    found = sample.annot.estimate_total("y", missing="bounds", label_range=(0, 1000))
    assert found["ci_high"].item() > 1000 / least["pi"]


def test_a_pareto_tail_is_extended_to_its_quantile():
    # The exact quantiles of a tail with index 0.5, of which the largest is at 1 / (n + 1).
    n = 10**6
    ordered = (np.arange(n, 0, -1) / (n + 1)) ** -0.5
    reach = ordered[-1] + overhang(ordered, 0, np.inf)
    assert reach == pytest.approx((7 * n) ** 0.5, rel=0.15)
    assert overhang(-ordered[::-1], -np.inf, 0) == pytest.approx(reach - ordered[-1], rel=1e-3)
    assert overhang(ordered, 0, ordered[-1] + 5) == pytest.approx(5)


@pytest.mark.parametrize("values", [[], [3.0], [0.0] * 99 + [1.0], [0.0] * 90 + [1.0] * 10])
def test_too_few_values_show_no_tail(values):
    assert overhang(np.array(values), -np.inf, np.inf) == 0


@pytest.mark.parametrize("power", [0, 0.6, 1])
def test_growth_with_pi_is_found_in_a_large_sample(power):
    rng = np.random.default_rng(3)
    pi = rng.uniform(0.01, 0.9, 300_000)
    labels = pi**power * rng.lognormal(0, 0.5, len(pi))
    assert growth_with(labels, pi, np.ones(len(pi), bool)) == pytest.approx(power, abs=0.01)
