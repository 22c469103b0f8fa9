import numpy as np
import polars as pl
import pytest

from polars_annot.estimate.grouping import Grouping
from polars_annot.estimate.growth import growth_with
from polars_annot.estimate.tails import Tails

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


def overhang(ordered, least, most):
    return Tails.of(ordered, least, most).overhang.item()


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


def test_tails_of_many_runs_are_those_of_each_alone():
    rng = np.random.default_rng(4)
    runs = [
        np.sort(sign * rng.choice(labels, n))
        for labels in [*HEAVY.values(), *LIGHT.values()]
        for sign in (1, -1)
        for n in (1, 2, 5, 12, 14, 40, 500)
    ]
    codes = np.repeat(np.arange(len(runs)), [len(run) for run in runs])
    together = Tails.of(np.concatenate(runs), -np.inf, np.inf, Grouping(codes, len(runs)))
    assert np.count_nonzero(together.overhang) > 20
    assert together.overhang == pytest.approx([overhang(run, -np.inf, np.inf) for run in runs])


def by_group(labels, n, draws, factor):
    """Means of five groups, each `factor` times as large as the one before."""
    group = np.random.default_rng(5).choice(5, ROWS, p=[0.35, 0.25, 0.2, 0.12, 0.08])
    frame = pl.DataFrame({"y": labels * float(factor) ** group, "group": group})
    design = frame.annot.design_uniform(n)
    found = pl.concat(
        design.annot.draw(seed=s).annot.estimate_mean("y", by="group") for s in range(draws)
    )
    return found.join(frame.group_by("group").agg(truth=pl.mean("y")), on="group")


@pytest.mark.parametrize("factor", [1, 3])
@pytest.mark.parametrize("name", ["Pareto", "losses"])
def test_heavy_tails_are_covered_in_every_group(name, factor):
    found = by_group(HEAVY[name], 100, 300, factor)
    covered = found.group_by("group").agg(pl.col("truth").is_between("ci_low", "ci_high").mean())
    assert covered["truth"].min() >= 0.93


def test_groups_on_different_scales_do_not_make_a_tail():
    found = by_group(LIGHT["normal"] + 5, 1000, 30, 3)
    width = (pl.col("ci_high") - pl.col("ci_low")) / (3.92 * pl.col("se"))
    assert found.group_by("group").agg(width=width.median())["width"].max() < 1.1


@pytest.mark.parametrize("name", list(HEAVY))
def test_a_group_has_the_same_tail_by_where_and_mirrored(name):
    frame = pl.DataFrame({"y": HEAVY[name], "group": np.arange(ROWS) ** 2 % 7})
    sample = frame.annot.design_uniform(150).annot.draw(seed=2)
    found = sample.annot.estimate_mean("y", by="group")
    mirrored = sample.annot.estimate_mean(-pl.col("y"), by="group")
    margins = [
        (r["ci_high"] - r["estimate"], r["estimate"] - r["ci_low"]) for r in (found, mirrored)
    ]
    long = int(name == "losses")
    assert margins[0][long].to_numpy() == pytest.approx(margins[1][1 - long].to_numpy(), rel=0.2)
    for group, *ends in found.select("group", "ci_low", "ci_high").rows():
        alone = sample.annot.estimate_mean("y", where=pl.col("group") == group)
        assert alone.select("ci_low", "ci_high").row(0) == pytest.approx(ends)
    everywhere = sample.annot.estimate_mean("y", where=pl.lit(True))
    assert everywhere["ci_high"].item() == pytest.approx(
        sample.annot.estimate_mean("y")["ci_high"].item()
    )


def test_a_stated_range_that_is_far_off_does_not_shorten_the_tail():
    sample = pl.DataFrame({"y": HEAVY["Pareto"]}).annot.design_uniform(500).annot.draw(seed=3)
    most = 10 * sample.filter("selected")["y"].max()
    free, stated = (sample.annot.estimate_mean("y", label_range=ends) for ends in (None, (0, most)))
    assert stated["ci_high"].item() >= 0.99 * free["ci_high"].item()
