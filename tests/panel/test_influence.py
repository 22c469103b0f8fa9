import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import polars_annot as an

FEWLAB = json.loads(Path(__file__).with_name("fewlab_values.json").read_text())


def close(found, expected):
    assert_allclose(found, expected, rtol=1e-9, atol=1e-14)


def vectors(table):
    return table["influence"].struct.unnest().to_numpy()


@pytest.mark.parametrize("ridge", [None, 0, "auto", 2.5])
@pytest.mark.parametrize("loss", ["coefficient", "prediction", "regressor"])
def test_closed_forms(world, loss, ridge):
    amount = 2.5 if ridge == 2.5 else 0.0
    v, x, h = world.dense(ridge=amount)
    fitted = np.einsum("pj,pq,qj->j", h, x.T @ x + amount * np.eye(4), h)
    scores = {
        "coefficient": (h**2).sum(0),
        "prediction": fitted,
        "regressor": (v**2).sum(0) - fitted,
    }
    table = world.panel(ridge=ridge).influence(loss=loss)
    assert table.columns == ["site", "influence", "score"]
    assert table["influence"].struct.fields == ["intercept", "age", "region=north", "region=west"]
    close(vectors(table), h.T)
    close(table["score"], scores[loss])


@pytest.mark.parametrize(("name", "ridge"), [("plain", None), ("ridge", 0.7)])
def test_fewlab_values(name, ridge):
    counts, expected = np.array(FEWLAB["counts"]), FEWLAB[name]
    user, site = np.indices(counts.shape).reshape(2, -1)
    units = pl.DataFrame(FEWLAB["x"], ["a", "b"], orient="row").with_row_index("user")
    panel = pl.DataFrame({"user": user, "site": site, "n": counts.ravel()}).annot.panel(
        unit="user", entity="site", count="n", units=units, features=["a", "b"], ridge=ridge
    )
    close(vectors(panel.influence()), expected["influence"])
    for loss in ("coefficient", "prediction", "regressor"):
        close(panel.influence(loss=loss)["score"], expected[loss])
    close(panel.influence(contrast={"a": 1, "b": -2})["score"], expected["contrast"])
    close(panel.spectrum()["singular_value"], expected["spectrum"])


@pytest.mark.parametrize(
    ("contrast", "matrix"),
    [
        ("age", [[0, 1, 0, 0]]),
        ({"region=west": 1, "region=north": -1}, [[0, 0, -1, 1]]),
        (["intercept", {"age": 10, "intercept": 0}], [[1, 0, 0, 0], [0, 10, 0, 0]]),
    ],
)
def test_contrasts(world, contrast, matrix):
    h = world.dense()[2]
    table = world.panel().influence(contrast=contrast)
    close(table["score"], ((np.array(matrix) @ h) ** 2).sum(0))
    close(vectors(table), h.T)


def test_an_entity_that_a_contrast_cannot_see_scores_exactly_zero():
    visits = pl.DataFrame({"user": range(9), "site": list("aaabbbccc")})
    units = pl.DataFrame({"user": range(9), "g": list("xxxyyyzzz")})
    panel = visits.annot.panel(unit="user", entity="site", units=units, features="g")
    assert panel.influence(contrast="g=y")["score"][2] == 0
    assert panel.influence(contrast={"g=y": 1, "g=z": -1})["score"][0] == 0
    assert panel.influence(loss="regressor")["score"].to_list() == [0, 0, 0]


def test_label_norms(world):
    entities = pl.DataFrame({"site": [f"s{j:02}" for j in range(60)], "size": range(60)})
    panel, plain = world.panel(entities=entities.reverse()), (world.dense()[2] ** 2).sum(0)
    close(panel.influence(label_norms=3)["score"], plain * 3)
    close(panel.influence(label_norms="size")["score"], plain * np.arange(60))
    close(panel.influence(label_norms=pl.col("size") ** 2)["score"], plain * np.arange(60) ** 2)
    with pytest.raises(an.DataError, match=r"label_norms.*null"):
        world.panel(entities=entities.head(5)).influence(label_norms="size")


def test_total_is_the_denominator_and_decides_who_is_in(world):
    total = world.counts.sum(axis=1) + 7
    total[10] = 0
    panel = world.panel(units=world.units.with_columns(all=total), total="all")
    close(vectors(panel.influence()), world.dense(total)[2].T)
    assert panel.summary().select("n_units", "n_units_dropped").row(0) == (39, 1)


def test_entities_add_columns_and_inactive_rows(world):
    entities = pl.LazyFrame({"column_0": [1, 2], "site": ["s01", "new"]})
    table = world.panel(entities=entities).influence()
    assert table.columns == ["site", "influence", "score", "column_0"]
    assert table["column_0"].to_list() == [2, None, 1] + [None] * 58
    close(vectors(table), np.r_[np.zeros((1, 4)), world.dense()[2].T])
    assert world.panel(entities=entities.select("site")).influence().shape == (61, 3)


def test_an_entity_of_dropped_units_stays_in_the_frame(world):
    extra = pl.DataFrame({"user": [5, 99], "site": ["y", "z"], "n": 0}).cast(world.events.schema)
    panel = world.panel(pl.concat([world.events, extra]))
    assert panel.influence().tail(2).select("site", "score").rows() == [("y", 0), ("z", 0)]
    assert panel.summary()["n_units_dropped"].item() == 3


def test_raw_events_and_expressions(world):
    raw = world.events.select(pl.col("user", "site").repeat_by("n")).filter(
        pl.col("user").list.len() > 0
    )
    expected = world.dense()[2].T
    close(vectors(world.panel(raw.explode("user", "site"), count=None).influence()), expected)
    panel = world.panel(count=pl.col("n") / 3, features=[pl.col("age") / 10, "region"])
    close(vectors(panel.influence()), expected * [1, 10, 1, 1])


@pytest.mark.parametrize("name", ["column_0", "intercept", "literal"])
def test_the_entity_may_have_any_name(world, name):
    table = world.panel(world.events.rename({"site": name}), entity=name).influence()
    close(vectors(table), world.dense()[2].T)


def test_without_units_the_coefficient_is_the_mean_share(world):
    table = world.panel(units=None, features=()).influence()
    close(vectors(table)[:, 0], world.dense()[0].mean(axis=0))


def test_badly_scaled_features(world):
    units = world.units.with_columns(pl.col("age") * 1e9)
    close(vectors(world.panel(units=units).influence()) * [1, 1e9, 1, 1], world.dense()[2].T)


def test_collinear_terms_are_named_unless_there_is_a_ridge(world):
    units = world.units.with_columns(months=pl.col("age") * 12)
    options = {"units": units, "features": ["age", "region", "months"]}
    with pytest.raises(an.DataError, match=r"\['age', 'months'\] are collinear.*ridge"):
        world.panel(**options)
    panel = world.panel(**options, ridge="auto")
    assert panel.summary()["ridge"].item() == 1e-8
    found = vectors(panel.influence())
    assert_allclose(found[:, 1] + 12 * found[:, 4], world.dense()[2][1], atol=1e-9)


def test_terms_that_are_collinear_only_among_the_active_units(world):
    units = world.units.with_columns(idle=pl.col("user") == 3)
    with pytest.raises(an.DataError, match=r"\['idle'\].*positive total"):
        world.panel(units=units, features=["age", "idle"]).influence()


def test_summary(world):
    v, x, _ = world.dense()
    pairs = np.count_nonzero(v)
    assert world.panel().summary().row(0, named=True) == {
        "n_units": 38,
        "n_units_dropped": 2,
        "n_entities": 60,
        "n_pairs": pairs,
        "n_terms": 4,
        "density": pytest.approx(pairs / v.size),
        "condition_number": pytest.approx(np.linalg.cond(x.T @ x)),
        "ridge": 0,
    }


def test_condition_number_with_fewer_units_than_terms(world):
    panel = world.panel(world.events.filter(pl.col("user") < 2), ridge=0.5)
    expected = np.linalg.cond(world.x[:2].T @ world.x[:2] + 0.5 * np.eye(4))
    close(panel.summary()["condition_number"], expected)


def test_spectrum(world):
    h = world.dense()[2]
    values = np.linalg.svd(h / np.linalg.norm(h, axis=0), compute_uv=False)
    close(world.panel().spectrum().to_numpy(), np.c_[1:5, values / values[0]])
