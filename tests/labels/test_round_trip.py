"""Sheets, `attach` and `label_status` together with `top_up`, `declare` and the estimators."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_annot as an

RNG = np.random.default_rng(0)
ROWS = pl.DataFrame({"judge": RNG.random(1200), "luck": RNG.random(1200)}).with_columns(
    id=pl.int_range(1200),
    group=pl.int_range(1200) % 3,
    chat=pl.int_range(1200) // 4,
    truth=pl.col("luck") < pl.col("judge"),
)


def two_phases():
    prices = {"label_cost": 1, "proxy_cost": 0.1}
    return an.design_cost_optimal(
        ROWS, 100, **prices, pilot=ROWS.head(100), label="truth", proxy="judge"
    ).annot.draw("id", seed=1)


SAMPLES = {
    "no id": lambda: an.design_uniform(ROWS, 40).annot.draw(seed=1),
    "spread": lambda: an.design_stratified(ROWS, 40, "group").annot.draw(
        ["chat", "id"], seed=1, spread="judge"
    ),
    "cluster": lambda: an.design_cluster(ROWS, 12, "chat").annot.draw("id", seed=1),
    "poisson": lambda: an.design_active(ROWS, 40, "judge").annot.draw(
        "id", seed=1, method="poisson"
    ),
    "cube": lambda: an.design_active(ROWS, 40, "judge").annot.draw("id", seed=1, balance="luck"),
    "two phases": two_phases,
    "declared": lambda: an.declare(ROWS, selected=pl.col("id") % 29 == 0, strata="group", id="id"),
    "declared, no id": lambda: an.declare(ROWS, selected=pl.col("id") % 29 == 0),
}


def labelled_sheet(sample, path):
    """Write a sheet that shows the truth, and copy that into the label's column."""
    an.write_sheet(sample, path, columns="truth", label="y", choices=["yes", "no"])
    answer = pl.when("truth").then(pl.lit("yes")).otherwise(pl.lit("no"))
    pl.read_csv(path).with_columns(y=answer).write_csv(path)
    return path


def reloaded(sample, path):
    sample.write_parquet(path)
    return pl.scan_parquet(path)


@pytest.mark.parametrize("kind", SAMPLES)
def test_two_waves_of_sheets_give_the_estimate_of_the_true_labels(kind, tmp_path):
    first = labelled_sheet(SAMPLES[kind](), tmp_path / "first.csv")
    pilot = reloaded(SAMPLES[kind]().reverse(), tmp_path / "pilot.parquet").annot.attach(first, "y")
    sample = reloaded(pilot.annot.top_up(15, seed=2).collect(), tmp_path / "sample.parquet")
    second = labelled_sheet(sample, tmp_path / "second.csv")

    status = an.label_status(sample, "y", by="wave").drop_nulls("wave").collect()
    assert status["n_labeled"].to_list() == [pl.read_csv(first).height, 0]
    assert status["n_pending"].to_list() == [0, pl.read_csv(second).height]
    with pytest.raises(an.DataError, match="have no value for 'y'"):
        an.estimate_mean(sample, "y").collect()

    expected = an.estimate_mean(sample, "truth", proxy="judge").drop("label")
    in_turn = an.attach(sample, second, "y")
    at_once = an.attach(sample.drop("y"), [second, first], "y")
    for done in (in_turn, at_once):
        assert_frame_equal(an.estimate_mean(done, "y", proxy="judge").drop("label"), expected)


def test_sheet_of_a_later_wave_does_not_fit_the_pilot(tmp_path):
    pilot = SAMPLES["spread"]()
    sheet = labelled_sheet(an.top_up(pilot, 10, seed=2), tmp_path / "later.csv")
    with pytest.raises(an.DataError, match="later wave"):
        an.attach(pilot, sheet, "y")


@pytest.mark.parametrize(
    "sample",
    [
        lambda: an.declare(ROWS.head(50), weight=1 + pl.col("group")),
        lambda: an.calibrate(SAMPLES["no id"](), "judge"),
        lambda: an.trim(SAMPLES["cube"](), 30),
    ],
    ids=["survey", "calibrated", "trimmed"],
)
def test_weighted_samples_take_a_sheet(sample, tmp_path):
    sample = sample()
    done = an.attach(sample, labelled_sheet(sample, tmp_path / "sheet.csv"), "y")
    found, expected = (an.estimate_mean(done, name).drop("label") for name in ("y", "truth"))
    assert_frame_equal(found, expected)


def test_soft_labels_are_estimated_class_by_class():
    sample = SAMPLES["spread"]()
    rows = sample.filter("selected")
    votes = {
        "first": rows.select("chat", "id", y="truth"),
        "second": rows.select("chat", "id", y=pl.col("judge") > 0.5),
    }
    soft = an.attach(sample, votes, "y", combine="soft")
    shares = an.estimate_mean(soft, ["y=false", "y=true"])["estimate"]
    mean = an.estimate_mean(an.attach(sample, votes, "y", combine="mean"), "y")["estimate"][0]
    assert shares.to_list() == pytest.approx([1 - mean, mean])
