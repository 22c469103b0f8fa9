"""The examples are from Krippendorff (2011), "Computing Krippendorff's Alpha-Reliability"."""

import polars as pl
import pytest

import polars_annot as an

FOUR_OBSERVERS = ["123321412...", "1233224125.3", ".3332342251.", "12332441251."]


def table(observers):
    rows = [
        (item, who, value)
        for who, values in enumerate(observers)
        for item, value in enumerate(values)
        if value != "."
    ]
    return pl.DataFrame(rows, schema=["item", "annotator", "y"], orient="row")


@pytest.mark.parametrize(
    ("observers", "raw", "alpha"),
    [
        (["0100000010", "1110010000"], 6 / 10, 0.095),
        (["aabbdcccedda", "babbbccceddd"], 9 / 12, 0.692),
    ],
)
def test_two_observers(observers, raw, alpha):
    result = table(observers).annot.agreement("y", on="item")
    assert result.select("agreement", "alpha").row(0) == pytest.approx((raw, alpha), abs=5e-4)


@pytest.mark.parametrize(
    ("metric", "alpha"),
    [
        ("nominal", 0.743),
        ("ordinal", 0.815),
        ("interval", 0.849),
        ("ratio", 0.797),
        ("auto", 0.849),
    ],
)
def test_four_observers_with_gaps(metric, alpha):
    votes = table(FOUR_OBSERVERS).cast({"y": pl.Int64}).lazy()
    result = votes.annot.agreement("y", on="item", metric=metric).collect()
    assert result["alpha"].item() == pytest.approx(alpha, abs=5e-4)
    assert result.select("n_items", "n_votes", "n_annotators").row(0) == (11, 40, 4)


def test_ordinal_classes_follow_choices():
    words = ["none", "few", "some", "many", "all"]
    votes = table(FOUR_OBSERVERS).with_columns(pl.col("y").replace(list("12345"), words))
    result = votes.annot.agreement("y", on="item", metric="ordinal", choices=words)
    assert result["alpha"].item() == pytest.approx(0.815, abs=5e-4)
    with pytest.raises(an.ArgumentError, match="needs ordered labels"):
        votes.annot.agreement("y", on="item", metric="ordinal")


def test_sheets_of_a_sample_that_already_has_the_labels(sample, sheet, save):
    files = {
        name: save(sheet.head(10).with_columns(y=pl.Series(list(y))).write_csv(), f"{name}.csv")
        for name, y in {"a": "nynnnnnnyn", "b": "yyynnynnnn"}.items()
    }
    result = sample.annot.attach(files, "y", combine="mean").annot.agreement("y", labels=files)
    assert result.row(0) == ("y", "nominal", 10, 20, 2, 0.6, pytest.approx(0.095, abs=5e-4))


def test_alpha_is_null_without_variation():
    assert table(["aa", "aa"]).annot.agreement("y", on="item").row(0)[-2:] == (1.0, None)


def test_needs_two_votes_on_an_item():
    with pytest.raises(an.DataError, match="No item has two votes"):
        table(["a.", ".b"]).annot.agreement("y", on="item")
