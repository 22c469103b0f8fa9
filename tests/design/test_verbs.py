"""What all design verbs share."""

import numpy as np
import polars as pl
import pytest
from draw.designs import DESIGNS, TWO_PHASE, population, record_of
from polars.testing import assert_frame_equal

import polars_annot as an

ALL = DESIGNS | TWO_PHASE
READS = {
    "pps": "size",
    "pps in strata": "size",
    "cluster by size": "size",
    "active": "u",
    "a rate a row": "u",
    "optimal": "score",
    "optimal with costs": "cost",
    "core and tail": "score",
    "robust": "score",
    "for risk": "cost",
    "given": "p",
}


@pytest.mark.parametrize("design", ALL)
def test_the_summary_lazy_and_eager(design):
    frame = ALL[design](population())
    summary = frame.annot.design_summary()
    lazy = ALL[design](population().lazy()).annot.design_summary()
    assert lazy.collect_schema() == summary.schema
    assert_frame_equal(lazy.collect(), summary)
    share = summary["n_scored"].item() / frame.height if design in TWO_PHASE else 1
    assert summary["n_rows"].sum() == frame.height
    assert summary["expected_labels"].sum() == pytest.approx(frame["pi"].sum() * share)
    assert summary["n_certain"].sum() == (frame["pi"] * share == 1).sum()
    least = frame["pi"].filter(frame["pi"] > 0).min()
    assert summary["max_weight"].max() == pytest.approx(1 / (least * share))


@pytest.mark.parametrize("design", ALL)
def test_an_empty_frame_is_refused(design):
    with pytest.raises(an.DataError, match="no rows"):
        ALL[design](population().clear())


@pytest.mark.parametrize("value", [None, np.nan, np.inf, -1.0])
@pytest.mark.parametrize("design", READS)
def test_a_bad_value_is_named_and_counted(design, value):
    name = READS[design]
    frame = population().with_columns(pl.when(id=5).then(value).otherwise(name).alias(name))
    with pytest.raises(an.DataError, match=f"column '{name}'.* 1 row"):
        ALL[design](frame)


@pytest.mark.parametrize("design", [name for name in DESIGNS if name not in ("given", "for risk")])
def test_a_budget_over_the_frame_is_refused(design):
    with pytest.raises(an.DataError, match="only"):
        DESIGNS[design](population().head(2))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda a: a.design_uniform(0), "`n` must be a whole number"),
        (lambda a: a.design_uniform(2.5), "`n` must be a whole number"),
        (lambda a: a.design_uniform(True), "`n` must be a whole number"),
        (lambda a: a.design_optimal(np.nan), "`budget` must be a finite number"),
        (lambda a: a.design_optimal(5, pi_min=2), "`pi_min`"),
        (lambda a: a.design_optimal(5, cost=0), "`cost` must be a finite number"),
        (lambda a: a.design_robust(5, prevalence=0), "`prevalence`"),
        (lambda a: a.design_for_risk(-1), "`risk`"),
        (lambda a: a.design_active(5, "u", floor=1.5), "`floor`"),
        (lambda a: a.design_pps(5, "sizes"), "Did you mean 'size'"),
        (lambda a: a.design_pps(5, "kind"), "must be numeric"),
        (lambda a: a.design_pps(5, pl.col("size", "u")), "must be one column"),
        (lambda a: a.design_pps(5, np.ones(40)), "with_columns"),
        (lambda a: a.design_stratified(9, []), "design_uniform"),
        (lambda a: a.design_stratified(9, "group", allocation="neyman"), "needs `proxy`"),
        (lambda a: a.design_stratified(9, "group", allocation="best"), "must be one of"),
        (lambda a: a.design_cluster(2, []), "design_uniform"),
        (lambda a: a.design_summary(), "no 'annot' column"),
    ],
)
def test_bad_arguments_fail_at_the_call(call, message):
    with pytest.raises(an.AnnotError, match=message):
        call(population().lazy().annot)


@pytest.mark.parametrize("name", ["pi", "annot"])
def test_a_column_of_the_users_is_not_overwritten(name):
    with pytest.raises(an.ArgumentError, match="Rename or drop"):
        population().rename({"p": name}).annot.design_uniform(3)


def test_given_adopts_a_column_named_pi():
    design = population().rename({"p": "pi"}).annot.design_given("pi")
    assert design["pi"].equals(population()["p"])


def test_a_design_can_be_replaced_until_it_is_drawn():
    design = DESIGNS["stratified"](population())
    assert_frame_equal(design.annot.design_uniform(4), population().annot.design_uniform(4))
    with pytest.raises(an.ArgumentError, match="top_up"):
        design.annot.draw().annot.design_uniform(4)


def test_an_expression_is_kept_as_a_column():
    design = population().annot.design_pps(5, pl.col("size").sqrt())
    assert design[record_of(design).inputs["size"]].equals(design["size"].sqrt())


@pytest.mark.parametrize("dtype", [pl.UInt8, pl.Int32, pl.Float32, pl.Decimal(9, 2)])
def test_narrow_dtypes_do_not_overflow(dtype):
    frame = pl.DataFrame({"s": [100, 200] * 50}).cast(dtype)
    assert frame.annot.design_pps(15, "s")["pi"].head(2).to_list() == pytest.approx([0.1, 0.2])
