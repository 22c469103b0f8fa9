"""From partitioned files to an estimate, with no table held in memory."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_annot as an
from polars_annot.core import bridge

KINDS = ["parquet", "csv", "ipc"]
N_ROWS = 3000


@pytest.fixture(autouse=True)
def _hold_nothing(monkeypatch):
    monkeypatch.setattr(bridge, "HOLD_BYTES", 0)


@pytest.fixture
def responses():
    rng = np.random.default_rng(0)
    judge = rng.random(N_ROWS).round(3)
    rows = {
        "id": rng.permutation(N_ROWS),
        "model": rng.choice(["a", "b", "c"], N_ROWS),
        "user": rng.integers(50, size=N_ROWS),
        "site": rng.integers(200, size=N_ROWS),
        "judge": judge,
        "truth": rng.random(N_ROWS) < judge,
    }
    return pl.DataFrame(rows).with_columns(text=pl.format("response, number {}", "id"))


def partitioned(rows, folder, kind):
    """Two files in a folder for each model. Only CSV, which has no hive, holds that column."""
    for (model,), part in rows.group_by("model"):
        (path := folder / "rows" / f"model={model}").mkdir(parents=True)
        part = part if kind == "csv" else part.drop("model")
        for half in range(2):
            getattr(part[half::2], f"write_{kind}")(path / f"{half}.{kind}")
    return getattr(pl, f"scan_{kind}")(folder / "rows").select(rows.columns)


def drawn(frame):
    return frame.annot.design_stratified(150, "model", proxy="judge").annot.draw("id", seed=1)


def estimated(sample):
    labels = sample.lazy().filter("selected").select("id", refused="truth").collect()
    return sample.annot.attach(labels, "refused").annot.estimate_mean(
        "refused", proxy="judge", by="model"
    )


@pytest.mark.parametrize("kind", KINDS)
def test_a_partitioned_table_gives_the_sample_and_estimate_of_a_frame(responses, tmp_path, kind):
    sample, expected = drawn(partitioned(responses, tmp_path, kind)), drawn(responses)
    assert_frame_equal(sample.collect(), expected, check_row_order=False)
    assert_frame_equal(estimated(sample).collect(), estimated(expected), rel_tol=1e-9)


@pytest.mark.parametrize("kind", ["parquet", "ipc"])
@pytest.mark.parametrize("split", [False, True])
def test_a_sunk_sample_is_estimated_from_its_scan(responses, tmp_path, kind, split):
    path = tmp_path / "sample"
    target = pl.PartitionBy(path, max_rows_per_file=700) if split else path
    getattr(drawn(partitioned(responses, tmp_path, kind)), f"sink_{kind}")(target)
    sample, expected = getattr(pl, f"scan_{kind}")(path), drawn(responses)
    assert not split or len(list(path.iterdir())) == 5
    assert_frame_equal(sample.collect(), expected, check_row_order=False)
    assert_frame_equal(estimated(sample).collect(), estimated(expected), rel_tol=1e-9)


def test_a_sunk_sample_that_lost_a_file_is_refused(responses, tmp_path):
    drawn(responses.lazy()).sink_parquet(pl.PartitionBy(tmp_path, max_rows_per_file=700))
    min(tmp_path.iterdir()).unlink()
    with pytest.raises(an.SampleError, match="needs the whole frame"):
        pl.scan_parquet(tmp_path).annot.estimate_mean("truth").collect()


@pytest.mark.parametrize("kind", KINDS)
def test_a_partitioned_panel_gives_the_coefficients_of_a_frame(responses, tmp_path, kind):
    units = pl.DataFrame({"user": range(50)}).with_columns(age=pl.col("user") % 7)

    def panel_of(events):
        return events.annot.panel(unit="user", entity="site", units=units, features="age")

    def sample_of(panel):
        return panel.influence().annot.design_optimal(60).annot.draw("site", seed=1)

    label = pl.col("site") % 3 == 0
    panel, whole = panel_of(partitioned(responses, tmp_path, kind)), panel_of(responses)
    sample_of(panel).sink_parquet(tmp_path / "sample")
    found = pl.scan_parquet(tmp_path / "sample").annot.estimate_coefficients(label, panel=panel)
    expected = sample_of(whole).annot.estimate_coefficients(label, panel=whole)
    assert_frame_equal(found.collect(), expected, rel_tol=1e-9)
