import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
from polars.testing import assert_frame_equal

import polars_annot as an
from polars_annot.bootstrap import picks

DESIGN = {"strata": "h", "cluster": "c", "seed": 1}
WEIGHTS = cs.starts_with("replicate_")


def test_rao_wu_weights_give_the_design_variance(visits):
    frame = visits.filter(pl.col("c") < 3)
    result = an.replicate_weights(frame, 4000, weight="k", **DESIGN)
    assert_frame_equal(result.drop(WEIGHTS), frame)
    totals = frame["y"].to_numpy() @ result.select(WEIGHTS).to_numpy()
    clusters = frame.group_by("h", "c").agg(pl.col("y").dot("k"))
    variance = clusters.group_by("h").agg(pl.col("y").var() * pl.len())["y"].sum()
    assert totals.std() == pytest.approx(variance**0.5, rel=0.04)
    assert totals.mean() == pytest.approx(clusters["y"].sum(), abs=4 * (variance / 4000) ** 0.5)


def test_rao_wu_draws_one_cluster_fewer_and_keeps_a_certain_one():
    frame = pl.DataFrame({"h": [0, 1, 1, 1], "c": range(4)})
    weights = an.replicate_weights(frame, 60, singletons="certain", **DESIGN).select(WEIGHTS)
    assert set(weights.row(0)) == {1.0}
    assert set(weights[1:].to_numpy().ravel()) == {0.0, 1.5, 3.0}
    assert set(weights[1:].sum().row(0)) == {3.0}


@pytest.mark.parametrize("method", ["bootknife", "classic"])
@pytest.mark.parametrize("design", [DESIGN, {"strata": "h", "seed": 1}])
def test_other_methods_count_the_rows_of_resample(visits, monkeypatch, method, design):
    rows = an.resample(visits, 5, method=method, **design)
    monkeypatch.setattr(picks, "BATCH_ROWS", 2 * visits.height)
    weights = an.replicate_weights(visits, 5, method=method, prefix="w", **design)
    for replicate in range(5):
        times = np.bincount(rows.filter(replicate=replicate)["row"], minlength=visits.height)
        assert weights[f"w{replicate}"].to_list() == times.tolist()


def test_bad_input(visits):
    with pytest.raises(an.DataError, match="not negative"):
        an.replicate_weights(visits, 2, weight="y")
    with pytest.raises(an.ArgumentError, match="limit is 100,000"):
        an.replicate_weights(visits, 10**6)
    with pytest.raises(an.ArgumentError, match="already has"):
        an.replicate_weights(visits.rename({"k": "replicate_1"}), 2)
