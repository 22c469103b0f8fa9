"""What holds for every target, under every design and option."""

import io

import numpy as np
import polars as pl
import pytest
from estimate.samples import DESIGNS, TARGETS, assert_same, hide, sample, truths, width
from numpy.testing import assert_allclose

import polars_annot as an

SHAPE = {"term": pl.String} | dict.fromkeys(["estimate", "se", "ci_low", "ci_high"], pl.Float64)
SHAPE |= {"n_labeled": pl.Int64, "n_effective": pl.Float64}
OPTIONS = {
    "proxy": {"proxy": "judge"},
    "by": {"by": "group", "proxy": ["judge", "group"]},
    "where": {"where": pl.col("x") > -1},
    "tune": {"tune": False},
    "population": {"target": "population"},
    "poisson": {"variance": "poisson"},
    "hajek": {"variance": "hajek"},
    "balanced": {"variance": "balanced"},
    "bootstrap": {"variance": "bootstrap"},
    "reweight": {"missing": "reweight"},
}
DRAWN = [name for name in DESIGNS if name != "census"]
every_target = pytest.mark.parametrize("target", TARGETS)


def check_shape(result, target, by=None):
    keys = ({"unit": pl.Int64} if target == "shares" else {}) | ({by: pl.String} if by else {})
    names = {"label": pl.String} | ({"class": pl.String} if target == "classes" else {})
    expected = list((keys | names | SHAPE).items())
    assert list(result.schema.items())[: len(expected)] == expected
    assert result.height == len(truths()[target]) * (2 if by else 1)
    if keys:
        assert result.select(*keys).equals(result.select(*keys).sort(*keys))
    assert not result.select(pl.any_horizontal(pl.col(pl.Float64).is_nan().any())).item()
    assert (width(result) > 0).all()
    assert result["estimate"].is_finite().fill_null(False).all()
    assert (result["se"] > 0).fill_null(False).all()
    assert (result["n_effective"] > 0).fill_null(False).all()


@every_target
@pytest.mark.parametrize("design", DRAWN)
def test_every_design_lands_near_the_census(design, target):
    for proxy in (None, "judge"):
        result = TARGETS[target](sample(design), proxy=proxy, level=0.999999)
        check_shape(result, target)
        assert (result["ci_low"].to_numpy() <= truths()[target]).all()
        assert (result["ci_high"].to_numpy() >= truths()[target]).all()
        assert result.select(pl.col("estimate").is_between("ci_low", "ci_high").all()).item()


@every_target
@pytest.mark.parametrize("design", ["cluster", "cube", "two phases"])
@pytest.mark.parametrize("option", OPTIONS)
def test_every_option_gives_the_one_shape(option, design, target):
    if (option, target) == ("population", "shares"):
        with pytest.raises(an.ArgumentError, match="target='frame'"):
            TARGETS[target](sample(design), **OPTIONS[option])
        return
    result = TARGETS[target](sample(design), **OPTIONS[option])
    check_shape(result, target, OPTIONS[option].get("by"))


@every_target
def test_lazy_equals_eager(target):
    lazy = TARGETS[target](sample("cube").lazy(), proxy="judge", by="group")
    eager = TARGETS[target](sample("cube"), proxy="judge", by="group")
    assert lazy.collect_schema() == eager.schema
    assert_same(lazy.collect(), eager)


@every_target
@pytest.mark.parametrize("options", [{}, {"proxy": "judge"}, {"variance": "bootstrap"}], ids=str)
def test_census_is_exact(target, options):
    result = TARGETS[target](sample("census"), **options)
    assert_allclose(result["estimate"], truths()[target], rtol=1e-9)
    assert (result["se"].to_numpy() == 0).all()
    assert_allclose(width(result), 0, atol=1e-12)


@every_target
@pytest.mark.parametrize("design", ["cluster", "cube"])
def test_order_parquet_and_unselected_labels_change_nothing(design, target):
    file = io.BytesIO()
    hide(sample(design), ~pl.col("selected")).sample(
        fraction=1, shuffle=True, seed=1
    ).write_parquet(file)
    for options in ({}, {"proxy": "judge"}):
        assert_same(
            TARGETS[target](pl.read_parquet(file.getvalue()), **options),
            TARGETS[target](sample(design), **options),
        )


@every_target
@pytest.mark.parametrize("design", ["cluster", "cube"])
@pytest.mark.parametrize("proxy", [None, "judge"])
def test_where_and_by_agree(proxy, design, target):
    groups = TARGETS[target](sample(design), by="group", proxy=proxy)
    one = TARGETS[target](sample(design), where=pl.col("group") == "b", proxy=proxy)
    assert_same(groups.filter(group="b").drop("group"), one, 1e-6)


@every_target
def test_level_moves_the_interval_only(target):
    narrow, wide = (TARGETS[target](sample("cube"), level=level) for level in (0.5, 0.9))
    assert_same(narrow.drop("ci_low", "ci_high"), wide.drop("ci_low", "ci_high"))
    assert (narrow["ci_low"] >= wide["ci_low"]).all()
    assert (narrow["ci_high"] <= wide["ci_high"]).all()
    assert (width(narrow) < width(wide)).all()


@every_target
def test_group_without_labels_gets_nulls(target):
    rows = sample().with_columns(part=pl.col("selected") | (pl.col("id") % 5 > 0))
    result = TARGETS[target](rows, by="part").filter(~pl.col("part"))
    assert result.height == len(truths()[target])
    assert result["n_labeled"].to_list() == [0] * result.height
    figures = result.select(pl.col(pl.Float64))
    assert figures.null_count().row(0) == (result.height,) * figures.width


@every_target
def test_null_is_a_group_of_its_own(target):
    rows = sample().with_columns(part=pl.when(pl.col("group") == "a").then(1))
    assert_same(
        TARGETS[target](rows, by="part").filter(pl.col("part").is_null()).drop("part"),
        TARGETS[target](rows, by="group").filter(group="b").drop("group"),
    )


@pytest.mark.parametrize(
    "target", ["mean", "total", "ratio", "quantile", "between", "gaussian", "coefficients"]
)
@pytest.mark.parametrize("proxy", [None, "judge"])
@pytest.mark.parametrize("factor", [1e-6, 0.1, 1e6])
def test_scale_of_the_label_carries_over(factor, proxy, target):
    figures = ["estimate", "se", "ci_low", "ci_high"]
    scaled = TARGETS[target](sample().with_columns(pl.col("y") * factor), proxy=proxy)
    plain = TARGETS[target](sample(), proxy=proxy)
    assert_allclose(scaled.select(figures).to_numpy() / factor, plain.select(figures), rtol=1e-6)


@pytest.mark.parametrize("target", ["mean", "quantile", "paired", "between", "gaussian"])
@pytest.mark.parametrize("proxy", [None, "judge"])
@pytest.mark.parametrize("design", ["stratified", "poisson", "cube"])
def test_labels_near_a_billion_lose_no_precision(design, proxy, target):
    shifted = sample(design).with_columns(pl.col("y", "judge") + 1e9)
    far, near = (TARGETS[target](rows, proxy=proxy) for rows in (shifted, sample(design)))
    shift = {"between": 0, "gaussian": np.array([1e9, 0])}.get(target, 1e9)
    assert_allclose(far["estimate"].to_numpy() - shift, near["estimate"], atol=1e-4)
    assert_allclose(far["se"], near["se"], rtol=1e-3)
    assert_allclose(width(far), width(near), rtol=1e-3)
