"""The panel estimators against fewlab, on the same sample."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

PINNED = json.loads(Path(__file__).with_name("fewlab_values.json").read_text())
INPUTS = PINNED["inputs"]
PROXIES = {"": {}, " proxy": {"proxy": "proxy"}}


@pytest.fixture(scope="module")
def panel():
    counts = np.array(INPUTS["counts"])
    unit, entity = counts.nonzero()
    units = pl.DataFrame({name: INPUTS[name] for name in ("x", "outcome")})
    entities = pl.DataFrame({name: INPUTS[name] for name in ("label", "proxy", "p", "chosen")})
    return pl.DataFrame({"unit": unit, "entity": entity, "n": counts[unit, entity]}).annot.panel(
        unit="unit",
        entity="entity",
        count="n",
        units=units.with_columns(unit=pl.int_range(pl.len())),
        features="x",
        entities=entities.with_columns(entity=pl.int_range(pl.len())),
    )


@pytest.fixture(scope="module")
def sample(panel):
    return panel.influence().annot.declare(selected="chosen", pi="p", id="entity")


@pytest.mark.parametrize("proxy", PROXIES)
@pytest.mark.parametrize("variance", ["poisson", "hajek", "balanced"])
def test_coefficients_and_covariance(sample, variance, proxy):
    options, expected = {"variance": variance, "tune": False}, PINNED[variance + proxy]
    result = sample.annot.estimate_coefficients("label", **options, **PROXIES[proxy])
    assert_allclose(result["estimate"], expected["coefficients"], rtol=1e-9)
    assert_allclose(result["se"], expected["design_se"], rtol=1e-9)
    covariance = sample.annot.estimate_covariance("label", **options, **PROXIES[proxy])
    assert_allclose(covariance["covariance"], expected["design_cov"], rtol=1e-9)


@pytest.mark.parametrize("proxy", PROXIES)
def test_regression_se_of_independent_draws(sample, panel, proxy):
    result = sample.annot.estimate_coefficients(
        "label", panel=panel, variance="poisson", tune=False, **PROXIES[proxy]
    )
    assert_allclose(result["regression_se"], PINNED["poisson" + proxy]["regression_se"], rtol=1e-9)


@pytest.mark.parametrize("proxy", PROXIES)
def test_fitted_shares(sample, panel, proxy):
    result = sample.annot.estimate_shares("label", panel=panel, tune=False, **PROXIES[proxy])
    assert_allclose(result["estimate"], PINNED["poisson" + proxy]["fitted"], rtol=1e-9)


def test_share_effect(sample, panel):
    result = sample.annot.estimate_share_effect("label", panel=panel, outcome="outcome")
    found = result.select("estimate", "naive", "attenuation").row(0)
    assert_allclose(found, PINNED["effect"], rtol=1e-9)
