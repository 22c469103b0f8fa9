import datetime as dt
import math

import numpy as np
import polars as pl
import pytest
from draw.designs import DESIGNS, DRAWS, TWO_PHASE, assert_rates, copies, population, record_of
from polars.testing import assert_frame_equal

import polars_annot as an


def with_influence(frame):
    return frame.with_columns(influence=pl.struct(a="x", b=pl.col("u") - 0.3, c="size"))


def squared_error(design, **options):
    """Of the estimated total of `x`, summed over seeds."""
    error = (pl.col("x") * (pl.col("selected") / pl.col("pi") - 1)).sum() ** 2
    return sum(design.annot.draw(seed=seed, **options).select(error).item() for seed in range(40))


def test_equal_probabilities_make_every_subset_equally_likely():
    design = copies(pl.DataFrame({"id": range(6)}).annot.design_uniform(3), 10_000)
    sample = design.annot.draw(["copy", "id"], seed=1).filter("selected")
    subsets = sample.group_by("copy").agg(id=(2 ** pl.col("id")).sum())["id"].value_counts()
    assert subsets.height == math.comb(6, 3)
    assert_rates(subsets["count"], [1 / 20] * 20, 10_000)


@pytest.mark.parametrize("draw", DRAWS)
@pytest.mark.parametrize("design", ["uniform", "pps", "cluster"])
def test_equal_strata_get_independent_draws(design, draw):
    sample = copies(DESIGNS[design](population()), 1000).annot.draw(seed=1, **DRAWS[draw])
    selected = sample["selected"].to_numpy().reshape(500, 2, -1)
    assert_rates(selected.all(axis=1).sum(axis=0), sample["pi"].head(40) ** 2, 500)


def test_the_random_order_gives_every_pair_a_chance():
    design = copies(pl.DataFrame({"s": [1, 2, 3, 4, 5, 6]}).annot.design_pps(2, "s"), 3000)
    selected = design.annot.draw(seed=1)["selected"].to_numpy().reshape(3000, 6).astype(int)
    assert (selected.T @ selected > 0).all()


@pytest.mark.parametrize("draw", ["fixed", "spread", "cube"])
def test_a_fractional_size_is_rounded_at_random(draw):
    design = copies(population().annot.design_given(pl.lit(2.3 / 40)), 2000)
    sizes = design.annot.draw(seed=1, **DRAWS[draw]).group_by("copy").agg(pl.sum("selected"))
    assert set(sizes["selected"]) == {2, 3}
    assert_rates([(sizes["selected"] == 3).sum()], [0.3], 2000)


@pytest.mark.parametrize("draw", DRAWS)
@pytest.mark.parametrize("pi", [0.0, 1e-300, 1.0])
def test_nothing_or_everything(pi, draw):
    sample = population().annot.design_given(pl.lit(pi)).annot.draw(**DRAWS[draw])
    assert set(sample["selected"]) == {pi == 1}


@pytest.mark.parametrize("draw", ["fixed", "spread", "cube"])
def test_unequal_probabilities_on_a_long_frame(draw):
    design = population(100_000).annot.design_optimal(20_000)
    sample = design.annot.draw("id", seed=1, **DRAWS[draw])
    assert sample["selected"].sum() == 20_000
    bands = sample.group_by((pl.col("pi") * 20).floor().alias("band")).agg(
        error=(pl.col("selected") - pl.col("pi")).sum(),
        variance=(pl.col("pi") * (1 - pl.col("pi"))).sum(),
    )
    assert (bands["error"].abs() <= 5 * bands["variance"].sqrt()).all()


@pytest.mark.parametrize("draw", ["fixed", "spread", "cube", "spread cube"])
@pytest.mark.parametrize("budget", [21.3, 30, 47.9])
def test_the_spend_is_within_one_rows_cost_of_the_budget(draw, budget):
    design = population().annot.design_optimal(budget, cost="cost")
    for seed in range(25):
        spend = design.annot.draw(seed=seed, **DRAWS[draw]).filter("selected")["cost"].sum()
        assert abs(spend - budget) < design["cost"].max()


@pytest.mark.parametrize("design", ["pps", "pps in strata", "cluster"])
def test_balancing_and_spreading_cut_the_error(design):
    frame = population(400).with_columns(chat=pl.col("id") // 14)
    verbs = {
        "pps": lambda: frame.annot.design_pps(60, "cost"),
        "pps in strata": lambda: frame.annot.design_pps(60, "cost", strata="group"),
        "cluster": lambda: frame.annot.design_cluster(40, "chat"),
    }
    plain = squared_error(verbs[design]())
    assert squared_error(verbs[design](), balance="x") < 0.2 * plain
    assert squared_error(verbs[design](), spread="x") < 0.4 * plain


def test_balancing_on_categories_with_a_null_level():
    frame = population(900).with_columns(pl.col("kind").replace("p", None).cast(pl.Categorical))
    sample = frame.annot.design_uniform(300).annot.draw("id", seed=1, balance="kind")
    counts = sample.group_by("kind").agg(pl.sum("pi", "selected"))
    assert (counts["pi"] - counts["selected"]).abs().max() < 2


@pytest.mark.parametrize(
    "place",
    [
        pl.col("x"),
        pl.when(pl.col("x") > -1).then("x"),
        pl.col("kind"),
        pl.col("x") > 0,
        pl.lit(dt.date(2024, 1, 1)) + pl.duration(days="id"),
    ],
)
def test_order_ranks_the_selected_rows_along_the_spread(place):
    design = population().with_columns(place=place).annot.design_uniform(9)
    sample = design.annot.draw("id", seed=1, spread="place")
    assert sample["annot_order"].is_not_null().equals(sample["selected"])
    ranked = sample.filter("selected").sort("annot_order")
    assert ranked["annot_order"].to_list() == [*range(9)]
    assert ranked["place"].equals(ranked["place"].sort())


def test_auto_picks_the_method():
    def chosen(design, extend=lambda frame: frame, **options):
        record = record_of(DESIGNS[design](extend(population())).annot.draw(**options))
        return record.draw, record.balance, record.spread

    def on_panel(design, **options):
        return chosen(design, with_influence, **options)

    assert chosen("pps") == ("fixed", [], [])
    assert chosen("pps", balance="x") == ("cube", ["x"], [])
    assert chosen("for risk") == on_panel("for risk") == ("poisson", [], [])
    assert on_panel("optimal") == ("cube", ["influence"], ["influence"])
    assert on_panel("optimal", spread=[]) == ("cube", ["influence"], [])
    assert on_panel("optimal", method="fixed") == ("fixed", [], [])


@pytest.mark.parametrize("design", ["optimal", "cluster", "stratified", "a rate a row"])
def test_a_panel_draw_and_its_top_up_ignore_the_order_of_the_rows(design):
    def sample(frame):
        first = (DESIGNS | TWO_PHASE)[design](with_influence(frame)).annot.draw("id", seed=1)
        return first.annot.top_up(2, seed=1)

    assert_frame_equal(
        sample(population().reverse().lazy()).collect().reverse(), sample(population())
    )


def test_a_seed_is_made_and_recorded():
    design = DESIGNS["pps"](population())
    first, second = design.annot.draw("id"), design.annot.draw("id")
    assert record_of(first).seed != record_of(second).seed
    assert_frame_equal(first, design.annot.draw("id", seed=record_of(first).seed))


@pytest.mark.parametrize("design", [name for name in DESIGNS if name != "given"])
def test_a_design_that_lost_or_gained_rows_is_refused(design):
    frame = DESIGNS[design](population())
    for edited in (frame.filter(pl.col("chat") != 1), frame.with_columns(pl.col("pi") * 0.9)):
        with pytest.raises(an.SampleError, match="before the `design_"):
            edited.annot.draw("id")


@pytest.mark.parametrize(
    ("edit", "options", "message"),
    [
        (pl.col("id") // 14, {"id": "id"}, "repeated"),
        (pl.col("id").clip(0), {"id": "id"}, r"repeated: 0\."),
        (pl.col("id"), {"id": ["group", "kind"]}, "unique together"),
        (pl.col("id").shift(), {"id": "id"}, "null on 1 row"),
        (pl.col("x").shift(), {"balance": "x"}, "`balance` must be finite"),
        (pl.col("x") / 0, {"balance": "x"}, "`balance` must be finite"),
        (pl.col("pi").shift(), {}, "Do not edit `pi`"),
        (pl.col("pi") + 1, {}, "Do not edit `pi`"),
    ],
)
def test_bad_data(edit, options, message):
    plan = DESIGNS["uniform"](population().lazy()).with_columns(edit).annot.draw(**options)
    with pytest.raises(an.DataError, match=message):
        plan.collect()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"id": "ident"}, "no column 'ident'"),
        ({"seed": -1}, "`seed`"),
        ({"seed": 1.5}, "`seed`"),
        ({"method": "srs"}, "must be one of"),
        ({"method": "fixed", "balance": "x"}, "needs method='cube'"),
        ({"method": "poisson", "spread": "x"}, "cannot be spread"),
        ({"balance": pl.col("id").cast(pl.Date)}, "Convert it to a number"),
        ({"spread": pl.struct("kind", "x")}, "Convert it to a number"),
    ],
)
def test_bad_arguments_fail_at_the_call(options, message):
    with pytest.raises(an.ArgumentError, match=message):
        DESIGNS["uniform"](population().lazy()).annot.draw(**options)


def test_frames_that_cannot_be_drawn():
    design = DESIGNS["uniform"](population())
    with pytest.raises(an.SampleError, match="no 'annot' column"):
        population().annot.draw()
    with pytest.raises(an.SampleError, match="already drawn"):
        design.annot.draw().annot.draw()
    with pytest.raises(an.ArgumentError, match=r"\['selected'\], which the frame already has"):
        design.with_columns(selected=True).annot.draw()
    with pytest.raises(an.SampleError, match=r"needs the columns \['cost'\]"):
        DESIGNS["optimal with costs"](population()).drop("cost").annot.draw()
    with pytest.raises(an.ArgumentError, match="could pass the budget"):
        TWO_PHASE["one rate"](population()).annot.draw(method="poisson")


def test_clusters_need_an_id_and_one_probability():
    with pytest.raises(an.DataError, match="same on all rows of a cluster"):
        population().annot.design_given("p", cluster="chat").annot.draw()
    gaps = population().with_columns(pl.col("chat").shift())
    with pytest.raises(an.DataError, match="null on 1 row"):
        gaps.annot.design_given(pl.lit(0.5), cluster="chat").annot.draw()
    with pytest.raises(an.DataError, match="null on 7 row"):
        population().with_columns(pl.col("chat").shift(7)).annot.design_cluster(2, "chat")


@pytest.mark.parametrize("names", [["len", "count"], ["pi_", "literal"], ["a b", "cluster size"]])
def test_awkward_column_names(names):
    frame = pl.DataFrame({names[0]: np.arange(40) % 2, names[1]: np.arange(40) // 2 + 1})
    group, unit = names
    for design in (
        frame.annot.design_stratified(8, group, proxy=unit),
        frame.annot.design_cluster(8, unit, strata=group, size=pl.lit(1)),
        frame.annot.design_pps(8, unit, strata=group),
    ):
        assert design.annot.draw(names, spread=unit).annot.top_up(2)["selected"].sum() == 10
