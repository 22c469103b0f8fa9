"""Every design, under every draw, delivers its probabilities and its size."""

import polars as pl
import pytest
from draw.designs import DESIGNS, DRAWS, TWO_PHASE, assert_delivers, copies, population, record_of
from polars.testing import assert_frame_equal

from polars_annot.core.seal import check_seal

COPIES = 2000


@pytest.mark.parametrize("draw", DRAWS)
@pytest.mark.parametrize("design", DESIGNS)
def test_rates_and_sizes(design, draw):
    many = copies(DESIGNS[design](population()), COPIES)
    sample = many.annot.draw(["copy", "id"], seed=1, **DRAWS[draw])
    record = record_of(sample)
    check_seal(sample.lazy(), record, "test")
    assert_delivers(sample, COPIES)
    if record.cluster:
        assert sample.select(pl.col("selected").n_unique().over(record.unit).max()).item() == 1
        sample = sample.unique(record.unit)
    if draw != "poisson":
        sizes = sample.group_by(record.strata).agg(pl.col("pi", "selected").sum())
        assert (sizes["pi"] - sizes["selected"]).abs().max() < 1 - 1e-6


@pytest.mark.parametrize("draw", DRAWS)
@pytest.mark.parametrize("design", DESIGNS | TWO_PHASE)
def test_lazy_equals_eager(design, draw):
    if design in TWO_PHASE and draw == "poisson":
        draw = "fixed"
    eager, lazy = (
        (DESIGNS | TWO_PHASE)[design](frame).annot.draw("id", seed=2, **DRAWS[draw])
        for frame in (population(), population().lazy())
    )
    assert lazy.collect_schema() == eager.schema
    assert_frame_equal(lazy.collect(), eager)
    assert_frame_equal(eager.select(population().columns), population())
    check_seal(lazy, record_of(lazy), "test")


@pytest.mark.parametrize(
    ("design", "draw"), [("uniform", "fixed"), ("pps", "fixed"), ("optimal", "spread cube")]
)
def test_rates_over_seeds(design, draw):
    frame = DESIGNS[design](population())
    samples = [frame.annot.draw("id", seed=seed, **DRAWS[draw]) for seed in range(150)]
    assert {sample["selected"].sum() for sample in samples} == {round(frame["pi"].sum())}
    assert_delivers(pl.concat(sample.drop("annot") for sample in samples), len(samples))


@pytest.mark.parametrize("design", TWO_PHASE)
def test_two_phases_deliver_their_rates_within_the_budget(design):
    frame = TWO_PHASE[design](population())
    n_scored = frame.annot.design_summary()["n_scored"].item()
    samples = [frame.annot.draw("id", seed=seed).drop("annot") for seed in range(100)]
    budget = record_of(frame).options["prices"]["budget"]
    for sample in samples:
        assert sample["scored"].sum() == n_scored
        assert n_scored + 3 * sample["selected"].sum() <= budget
        assert not (sample["selected"] & ~sample["scored"]).any()
    share = n_scored / frame.height
    assert_delivers(pl.concat(samples), len(samples), "scored", pl.lit(share))
    assert_delivers(pl.concat(samples), len(samples), pi=pl.col("pi") * share)
