import datetime

import polars as pl
import pytest
from polars.io.plugins import register_io_source
from polars.testing import assert_frame_equal

import polars_annot as an


def test_rows_and_order_are_kept_eager_and_lazy():
    frame = pl.DataFrame({"id": pl.int_range(200_000, eager=True).shuffle(seed=1)})
    labels = pl.DataFrame({"id": range(0, 200_000, 7)}).with_columns(y=pl.col("id") * 2)
    expected = frame.with_columns(y=pl.when(pl.col("id") % 7 == 0).then(pl.col("id") * 2))
    assert_frame_equal(frame.annot.attach(labels, "y", on="id"), expected)
    assert_frame_equal(frame.lazy().annot.attach(labels.lazy(), "y", on="id").collect(), expected)


def test_lazy_frame_is_not_read_at_the_call_nor_beyond_its_used_columns(sample, sheet):
    asked = []

    def batches(columns, predicate, n_rows, batch_size):
        asked.append(columns or sample.columns)
        rows = sample if predicate is None else sample.filter(predicate)
        yield rows.select(asked[-1])

    source = register_io_source(batches, schema=sample.schema)
    plan = source.annot.attach(sheet.with_columns(y=1), "y")
    assert not asked
    assert plan.select(pl.col("y").sum()).collect().item() == 12
    assert all("judge" not in columns for columns in asked)


def test_key_check_survives_a_query_that_ignores_the_label(items):
    plan = items.lazy().annot.attach(pl.DataFrame({"item": [9], "y": [1]}), "y", on="item")
    with pytest.raises(an.DataError, match="not in the frame"):
        plan.select("item").head(1).collect()


def test_default_key_is_the_id_and_labels_may_cover_every_row(sample, frame):
    labels = frame.select("id", y="judge", z="text").reverse()
    result = sample.annot.attach(labels, ["y", "z"])
    assert_frame_equal(result, sample.with_columns(y="judge", z="text"))


def test_sample_without_id_takes_sheets_and_its_own_rows_after_a_sort(frame, tmp_path):
    sample = frame.annot.design_uniform(9).annot.draw(seed=1)
    sample.annot.write_sheet(tmp_path / "s.csv", columns="id")
    filled = pl.read_csv(tmp_path / "s.csv").select("annot_key", y="id")
    for labels in (filled, sample.filter("selected").with_columns(y="id")):
        result = sample.reverse().annot.attach(labels, "y").drop_nulls("y")
        assert result["y"].to_list() == sample.filter("selected")["id"].reverse().to_list()


def test_one_label_goes_to_every_row_with_its_key(frame):
    result = frame.annot.attach(pl.DataFrame({"model": ["m1"], "y": [True]}), "y", on="model")
    assert result["y"].to_list() == [None, True] * 100


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (pl.Series([1, 2], dtype=pl.Int32), pl.Series([2], dtype=pl.UInt64)),
        (pl.Series([1, 2]), pl.Series([2.0])),
        (pl.Series([False, True]), pl.Series(["TRUE"])),
        (pl.Series(["a", "b"], dtype=pl.Categorical), pl.Series(["b"])),
        (pl.Series(["a", "b"]), pl.Series(["b"], dtype=pl.Enum(["b"]))),
        (pl.Series([datetime.date(2024, 1, day) for day in (1, 2)]), pl.Series(["2024-01-02"])),
    ],
)
def test_keys_match_across_dtypes(ours, theirs):
    result = pl.DataFrame({"k": ours}).annot.attach(
        pl.DataFrame({"k": theirs, "y": 5}), "y", on="k"
    )
    assert result["y"].to_list() == [None, 5]


@pytest.mark.parametrize("key", [1.5, None, "one"])
def test_key_that_is_no_id_is_refused(items, key):
    with pytest.raises(an.DataError, match=r"Key 'item'.*row 0"):
        items.annot.attach(pl.DataFrame({"item": [key], "y": 1}), "y", on="item")


def test_unknown_keys_are_reported_with_their_rows(items, save):
    path = save("item,y\n1,5\n8,6\n")
    with pytest.raises(an.DataError, match=r"8 \(.*done.csv, row 3\)"):
        items.annot.attach(path, "y", on="item")
    assert items.annot.attach(path, "y", on="item", unknown="drop")["y"].to_list() == [
        5,
        None,
        None,
    ]


def test_sheet_from_another_draw_is_refused(frame, sheet):
    filled, design = sheet.with_columns(y=1), frame.annot.design_stratified(12, "model")
    with pytest.raises(an.DataError, match="another seed or id"):
        design.annot.draw("id", seed=2).annot.attach(filled, "y")
    with pytest.raises(an.DataError, match="not selected rows"):
        frame.annot.design_uniform(4).annot.draw("id", seed=1).annot.attach(filled, "y")
    other = (
        design.with_columns(text=pl.col("text") + "0")
        .reverse()
        .with_columns(pl.col("text").reverse())
    )
    with pytest.raises(an.DataError, match="same seed and ids"):
        other.annot.draw("id", seed=1).annot.attach(filled, "y")


def test_sheet_sorted_without_its_keys_is_refused(sample, sheet):
    with pytest.raises(an.DataError, match="sorted without its key"):
        sample.annot.attach(sheet.with_columns(pl.col("annot_key").reverse(), y=1), "y")


def test_sheet_still_attaches_when_more_rows_are_selected(sample, sheet):
    grown = sample.with_columns(selected=True, pi=1.0, annot_seal=pl.lit(0, pl.UInt64))
    result = grown.annot.attach(sheet.with_columns(y="id"), "y").drop_nulls("y")
    assert result["id"].to_list() == result["y"].to_list() == sorted(sheet["id"])


def test_repeats_must_agree(items, save):
    result = items.annot.attach(save("item,y\n1,yes\n1,Yes\n1,\n"), "y", on="item")
    assert result["y"].to_list() == [True, None, None]
    with pytest.raises(an.DataError, match=r"different values.*row 2.*row 4"):
        items.annot.attach(save("item,y\n1,yes\n2,no\n1,no\n"), "y", on="item")


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("yes", "0", [True, False]),
        ("1", "no", [1, 0]),
        ("2", "2.5", [2.0, 2.5]),
        ("Spam", "spam ", ["Spam", "Spam"]),
        ("unsure", "no", ["unsure", "no"]),
    ],
)
def test_second_batch_adds_to_the_first(items, save, first, second, expected):
    result = items.lazy().annot.attach(save(f"item,y\n1,{first}\n"), "y", on="item")
    result = result.annot.attach(save(f"item,y\n1,\n2,{second}\n"), "y", on="item").collect()
    assert result["y"].equals(pl.Series([*expected, None]), check_dtypes=True)


def test_column_left_blank_does_not_fix_the_kind_of_label(items, save):
    result = items.annot.attach(save("item,y,z\n1,2,\n"), ["y", "z"], on="item")
    result = result.annot.attach(save("item,y,z\n1,,yes\n"), ["y", "z"], on="item")
    assert result.row(0) == (1, 2, True)


def test_changed_label_needs_overwrite(items):
    held = items.with_columns(y=pl.Series([1.0, 2.0, float("nan")]))
    new = pl.DataFrame({"item": [1, 2, 3], "y": [5.0, float("nan"), 3.0]})
    with pytest.raises(an.DataError, match=r"1, 1.0, 5.0.*overwrite=True"):
        held.annot.attach(new, "y", on="item")
    assert held.annot.attach(new, "y", on="item", overwrite=True)["y"].to_list() == [5, 2, 3]


def test_frames_and_files_go_together(items, save):
    first = pl.DataFrame({"item": [1], "y": [True]})
    result = items.annot.attach([first, save("item,y\n3,no\n")], "y", on="item")
    assert result["y"].to_list() == [True, None, False]


def test_bad_arguments(sample, items):
    labels = pl.DataFrame({"id": [1], "item": [1], "y": [1], "list": [[1]]})
    for call, message in [
        (lambda: items.annot.attach(labels, "y"), "needs `on`"),
        (lambda: sample.annot.attach(labels, "selected"), "column of the design"),
        (lambda: items.annot.attach(labels, "item", on="item"), "both a label and a key"),
        (lambda: sample.annot.attach(labels, "list"), "Boolean, numeric or text"),
        (lambda: sample.annot.attach(labels, "y", annotator="who"), "no column 'who'"),
        (lambda: sample.annot.attach({1: True}, "y"), "takes a Polars frame"),
        (lambda: sample.annot.attach([], "y"), "at least one"),
        (lambda: sample.annot.attach("nowhere.csv", "y"), "no file"),
        (lambda: sample.with_columns(y=pl.lit("a")).annot.attach(labels, "y"), "Cast one"),
    ]:
        with pytest.raises(an.ArgumentError, match=message):
            call()
