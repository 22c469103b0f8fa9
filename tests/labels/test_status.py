import polars as pl
import pytest

import polars_annot as an


def test_everything_is_pending_before_the_first_attach(sample):
    status = sample.annot.label_status("y")
    assert status.columns == ["model", "n_rows", "n_selected", "n_labeled", "n_pending"]
    assert status.rows() == [("m0", 100, 6, 0, 6), ("m1", 100, 6, 0, 6)]


def test_nan_and_unselected_rows_do_not_count(sample):
    labelled = sample.with_columns(y=pl.when(model="m0").then(1.0).otherwise(float("nan")))
    status = labelled.lazy().annot.label_status("y").collect()
    assert status.select("n_labeled", "n_pending").rows() == [(6, 0), (0, 6)]
    assert labelled.annot.label_status(["y", "z"], by=[]).row(0) == (200, 12, 0, 12)


def test_soft_labels_count(sample, sheet):
    soft = sample.annot.attach(sheet.head(5).with_columns(y=True), "y", combine="soft")
    assert soft.annot.label_status("y", by=[]).row(0) == (200, 12, 5, 7)


def test_needs_a_draw(frame):
    with pytest.raises(an.SampleError, match="not been drawn"):
        frame.annot.design_uniform(3).annot.label_status("y")
