"""Estimates and standard errors against R's `survey`."""

from pathlib import Path

import polars as pl
import pytest
from estimate.surveys import SHAPES, population
from numpy.testing import assert_allclose

PINNED = pl.read_csv(Path(__file__).with_name("survey_values.csv"))
PART = pl.col("part") == 1
TARGETS = {
    "mean": lambda s: s.estimate_mean("y"),
    "total": lambda s: s.estimate_total("y"),
    "classes": lambda s: s.estimate_mean("kind"),
    "mean by": lambda s: s.estimate_mean("y", by="kind"),
    "total by": lambda s: s.estimate_total("y", by="flag"),
    "mean where": lambda s: s.estimate_mean("y", where=PART),
    "total where": lambda s: s.estimate_total("y", where=PART),
    "ratio": lambda s: s.estimate_ratio("y", "before"),
    "quantile": lambda s: s.estimate_quantile("y", [0.123, 0.512, 0.876]),
    "gaussian": lambda s: s.estimate_regression("y", ["x", "kind"]),
    "binomial": lambda s: s.estimate_regression("flag", "x", family="binomial"),
    "poisson": lambda s: s.estimate_regression("events", ["x", "kind"], family="poisson"),
    "paired": lambda s: s.estimate_difference("y", "before"),
    "between": lambda s: s.estimate_difference("y", between="flag"),
}


def check(result, shape, fpc, target):
    expected = PINNED.filter(shape=shape, fpc=fpc, target=target)
    assert result.height == expected.height > 0
    for column in ["estimate"] if target == "quantile" else ["estimate", "se"]:
        assert_allclose(result[column], expected[column], rtol=1e-9, atol=1e-12)


def whole_frame(shape):
    return population(shape).annot.declare(selected="chosen", **SHAPES[shape])


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("fpc", [False, True])
@pytest.mark.parametrize("shape", SHAPES)
def test_survey_file(shape, fpc, target):
    rows = population(shape).filter(chosen=1)
    sample = rows.annot.declare(weight="weight", fpc="fpc" if fpc else None, **SHAPES[shape])
    check(TARGETS[target](sample.annot), shape, fpc, target)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("shape", SHAPES)
def test_whole_frame_has_the_finite_population_correction(shape, target):
    check(TARGETS[target](whole_frame(shape).annot), shape, True, target)


@pytest.mark.parametrize("target", ["mean", "total"])
@pytest.mark.parametrize("shape", SHAPES)
def test_calibrated(shape, target):
    sample = whole_frame(shape).annot.calibrate("before")
    check(TARGETS[target](sample.annot), shape, True, f"calibrated {target}")
