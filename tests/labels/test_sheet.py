import csv
import datetime
import json
import re
import subprocess
import sys

import openpyxl
import polars as pl
import pytest

import polars_annot as an

RISKY = ["=1+1", "+1", "-2 degrees", "@home", "{=A1}", "<r>x</r>", "007", "http://a.example"]


def everything(**columns):
    frame = pl.DataFrame(columns)
    return frame.annot.design_uniform(frame.height).annot.draw(seed=1)


def test_sheet_has_the_selected_rows_and_only_the_named_columns(sample, sheet, tmp_path):
    assert pl.read_csv(tmp_path / "sheet.csv").columns == ["annot_key", "text", "label"]
    assert sorted(sheet["id"]) == sample.filter("selected")["id"].to_list()
    assert all(re.fullmatch("k[0-9a-z]{4}-[0-9a-z]{13}", key) for key in sheet["annot_key"])


def test_order_is_the_same_for_any_order_of_the_frame(sample, sheet, tmp_path):
    sample.reverse().lazy().annot.write_sheet(tmp_path / "again.csv", columns="text")
    assert (tmp_path / "again.csv").read_bytes() == (tmp_path / "sheet.csv").read_bytes()


def test_order_is_unrelated_to_position_and_probability(tmp_path):
    frame = pl.DataFrame({"size": range(1, 4001)})
    sample = frame.annot.design_pps(1000, "size").annot.draw(seed=3, method="poisson")
    sample.annot.write_sheet(tmp_path / "s.csv", columns="size")
    rows = pl.read_csv(tmp_path / "s.csv").with_row_index()
    assert abs(rows.select(pl.corr("index", "size")).item()) < 3 / rows.height**0.5


def test_labelled_rows_are_left_out(sample, sheet, tmp_path):
    done = sample.annot.attach(sheet.head(5).with_columns(label=True), "label")
    done.annot.write_sheet(tmp_path / "rest.csv", columns="text")
    assert pl.read_csv(tmp_path / "rest.csv")["annot_key"].equals(sheet["annot_key"][5:])
    done = done.annot.attach(sheet.with_columns(label=True), "label")
    with pytest.raises(an.DataError, match="nothing to write"):
        done.annot.write_sheet(tmp_path / "none.csv", columns="text")


def test_workbook_has_a_frozen_header_widths_and_a_drop_down(sample, tmp_path):
    choices = ["yes", "no", "unsure, ask"]
    sample.annot.write_sheet(tmp_path / "s.xlsx", columns="text", label="ok", choices=choices)
    book = openpyxl.load_workbook(tmp_path / "s.xlsx")
    tab = book.active
    assert [cell.value for cell in tab[1]] == ["annot_key", "text", "ok"]
    assert tab.freeze_panes == "B2"
    assert tab.column_dimensions["A"].width > 19
    (rule,) = tab.data_validations.dataValidation
    name, cells = rule.formula1.split("!")
    assert str(rule.sqref) == "C2:C13"
    assert [cell.value for (cell,) in book[name][cells.replace("$", "")]] == choices


def test_text_stays_text_in_a_workbook(tmp_path):
    sample = everything(**{"=text": RISKY, "long": [123456789012345678] * len(RISKY)})
    sample.annot.write_sheet(tmp_path / "s.xlsx", columns=["=text", "long"])
    tab = openpyxl.load_workbook(tmp_path / "s.xlsx").active
    assert {cell.value for cell in tab["B"]} == {"=text", *RISKY}
    assert {cell.data_type for cell in tab["B"]} == {"s"}
    assert tab["C2"].value == "123456789012345678"


def test_text_is_no_formula_in_a_csv_file(tmp_path):
    sample = everything(text=pl.Series(RISKY, dtype=pl.Categorical), number=[-1] * len(RISKY))
    sample.annot.write_sheet(tmp_path / "s.csv", columns=["text", "number"])
    with (tmp_path / "s.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert {row["text"] for row in rows} == {f"'{text}" for text in RISKY[:4]} | set(RISKY[4:])
    assert {row["number"] for row in rows} == {"-1"}


@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx", "jsonl", "json"])
def test_conversations_dates_and_nulls_can_be_shown(suffix, tmp_path):
    sample = everything(
        chat=[[{"role": "user", "content": "hello"}], None],
        day=[datetime.date(2024, 1, 2), None],
        wait=[datetime.timedelta(days=1), None],
        score=[float("inf"), float("nan")],
    )
    path = tmp_path / f"s.{suffix}"
    sample.annot.write_sheet(path, columns=["chat", "day", "wait", "score"])
    text = (
        str(list(openpyxl.load_workbook(path).active.values))
        if suffix == "xlsx"
        else path.read_text("utf-8")
    )
    assert "hello" in text
    assert "2024-01-02" in text


def test_label_studio_tasks_hold_their_fields_under_data(sample, sheet, tmp_path):
    sample.annot.write_sheet(tmp_path / "tasks.json", columns="text")
    tasks = json.loads((tmp_path / "tasks.json").read_text("utf-8"))
    assert tasks == [{"data": row} for row in sheet.drop("id").to_dicts()]


def test_existing_file_is_kept_unless_asked(sample, save):
    path = save("days of work")
    with pytest.raises(an.ArgumentError, match="overwrite=True"):
        sample.annot.write_sheet(path, columns="text")
    assert path.read_text() == "days of work"
    sample.annot.write_sheet(path, columns="text", overwrite=True)
    assert pl.read_csv(path).height == 12


def test_failed_write_leaves_the_old_file_and_nothing_else(save, tmp_path):
    path = save("days of work", "s.xlsx")
    with pytest.raises(an.DataError, match="32,767 characters"):
        everything(text=["x" * 40_000]).annot.write_sheet(path, columns="text", overwrite=True)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "days of work"


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("s.doc", {}, "must end in"),
        ("no/s.csv", {}, "no folder"),
        ("s.csv", {"columns": []}, "is empty"),
        ("s.csv", {"columns": "txet"}, "Did you mean 'text'"),
        ("s.csv", {"label": "text"}, "adds itself"),
        ("s.csv", {"label": "pi"}, "column of the design"),
        ("s.csv", {"choices": "yes"}, "list of texts"),
        ("s.csv", {"choices": ["a", "A"]}, "differ by more"),
        ("s.csv", {"choices": {"other": ["a"]}}, "not among the labels"),
    ],
)
def test_bad_arguments(sample, tmp_path, name, options, message):
    with pytest.raises(an.ArgumentError, match=message):
        sample.annot.write_sheet(tmp_path / name, **{"columns": "text", **options})


def test_missing_extra_is_named(sample, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "xlsxwriter", None)
    with pytest.raises(ImportError, match=r"polars-annot\[excel\]"):
        sample.annot.write_sheet(tmp_path / "s.xlsx", columns="text")


def test_import_loads_no_optional_library():
    code = "import sys, polars_annot; print({'altair', 'xlsxwriter', 'fastexcel'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
