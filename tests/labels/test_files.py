import json

import openpyxl
import polars as pl
import pytest

import polars_annot as an


@pytest.mark.parametrize("suffix", ["csv", "tsv", "jsonl", "xlsx"])
def test_round_trip_with_the_sheets_choices(sample, tmp_path, suffix):
    path = tmp_path / f"s.{suffix}"
    sample.annot.write_sheet(path, columns=["text", "id"], label="size", choices=["Low", "High"])

    def fill(high):
        answer = lambda id: high if id >= 100 else " LOW"  # noqa: E731
        if suffix == "xlsx":
            book = openpyxl.load_workbook(path)
            for *_, id, cell in book.active.iter_rows(min_row=2):
                cell.value = answer(id.value)
            return book.save(path)
        separator = "\t" if suffix == "tsv" else ","
        rows = pl.read_ndjson(path) if suffix == "jsonl" else pl.read_csv(path, separator=separator)
        rows = rows.with_columns(size=pl.Series(map(answer, rows["id"])))
        return (
            rows.write_ndjson(path)
            if suffix == "jsonl"
            else rows.write_csv(path, separator=separator)
        )

    fill("high")
    result = sample.annot.attach(path, "size")
    assert result.schema["size"] == pl.Enum(["Low", "High"])
    assert result["size"].to_list() == [
        ("High" if id >= 100 else "Low") if selected else None
        for id, selected in sample.select("id", "selected").rows()
    ]
    fill("hihg")
    with pytest.raises(an.DataError, match=r"one of \['Low', 'High'\]: 'hihg' \(.*row \d+\)"):
        sample.annot.attach(path, "size")


@pytest.mark.parametrize(
    "text",
    [
        "item,ok,score\n1,yes,0.5\n3,no,1200\n",
        "\ufeffItem;OK;Score\r\n1;WAHR;0,5\r\n3;FALSCH;1.200\r\n",
        'Labels, batch 1\n\n item , ok , score \n1, Yes ,.5\n,,\n\n3,n,"1,200"\nChecked twice\n',
        'sep=|\nscore|note|ok|item\n50%|"two\nlines"|TRUE|1.0\n1.2e3||0|3\n||\n',
        "item\tok\tscore\n1\tyes.\t0.5\nitem\tok\tscore\n2\tNA\tn/a\n3\tno\t1 200",
        f"item,ok,score,text\n1,yes,0.5,{'x' * 200_000}\n3,no,1200,\n",
    ],
    ids=["clean", "german", "title", "pipes", "pasted", "long cell"],
)
def test_files_as_people_save_them(items, save, text):
    result = items.annot.attach(save(text), ["ok", "score"], on="item")
    assert result.rows() == [(1, True, 0.5), (2, None, None), (3, False, 1200.0)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("item,y\n1,yes\n2,no\n3,yse\n", r"yes or no: 'yse' \(.*row 4\)"),
        ("item,y\n1,4\n2,5\n3,four\n", r"a number: 'four' \(.*row 4\)"),
        ('item,y\n1,"1,234"\n', "decimal_comma"),
        ("item;y\n1;1.234\n", "decimal_comma"),
        ("item,y\n1,0,5\n", "row 2 has 3 cells"),
        ('item,text,y\n1,"open,yes\n2,b,no\n', "row 2: a quotation mark"),
        ("item,y,Y ,y\n1,1,2,3\n", "2 columns called 'y'"),
        ("item,answer\n1,yes\n", r"seem to be \['item', 'answer'\]"),
        ("item,y\n1,\n", "no labels"),
        ("item,y\n1.23E+17,1\n", "Spreadsheets change long"),
        ('item,y\n1,"{""choices"": [""a"", ""b""]}"\n', "one value a cell"),
        ("Input.item,Input.y,Answer.z\n1,yes,no\n", r"workers were given.*Answer.z"),
        ("item,y\n" + "123456789012345000,1\n" * 3, "looks rounded"),
        ("", "is empty"),
    ],
)
def test_unclear_files_name_the_cause(items, save, text, message):
    with pytest.raises(an.DataError, match=message):
        items.annot.attach(save(text), "y", on="item")


@pytest.mark.parametrize(("comma", "expected"), [(True, 1.234), (False, 1234)])
def test_decimal_comma_settles_it(items, save, comma, expected):
    result = items.annot.attach(save("item;y\n1;1,234\n"), "y", on="item", decimal_comma=comma)
    assert result["y"][0] == expected


def test_classes_take_their_commonest_spelling_and_na_is_one(items, save):
    result = items.annot.attach(save("item,y\n1,EU\n2,eu\n3,NA\n1,EU\n"), "y", on="item")
    assert result["y"].to_list() == ["EU", "EU", "NA"]


def test_yes_and_true_are_one_class_in_a_text_column(items, save):
    held = items.with_columns(y=pl.lit(None, pl.String))
    result = held.annot.attach(save("item,y\n1,yes\n2,No\n3,TRUE\n"), "y", on="item")
    assert result["y"].to_list() == ["yes", "No", "yes"]


def test_times_as_keys_must_be_iso(save):
    days = pl.DataFrame({"at": ["2024-01-02 00:00", "2024-02-01 00:00"]})
    days = days.select(pl.col("at").str.to_datetime())
    result = days.annot.attach(save("at,y\n2024-02-01T00:00:00,1\n"), "y", on="at")
    assert result["y"].to_list() == [None, 1]
    with pytest.raises(an.DataError, match="01/02/2024"):
        days.annot.attach(save("at,y\n01/02/2024 00:00,1\n"), "y", on="at")


def test_numbers_outside_choices(items, save):
    for labels in (save("item,y\n1,6\n"), pl.DataFrame({"item": [1], "y": [6]})):
        with pytest.raises(an.DataError, match=r"one of \[1, 2, 3\]"):
            items.annot.attach(labels, "y", on="item", choices=[1, 2, 3])


def test_other_encodings_matter_only_in_labels(items, save):
    path = save("item,text,y,z\n1,été,yes,café\n", encoding="cp1252")
    assert items.annot.attach(path, "y", on="item")["y"][0] is True
    with pytest.raises(an.DataError, match="encoding="):
        items.annot.attach(path, "z", on="item")
    assert items.annot.attach(path, "z", on="item", encoding="cp1252")["z"][0] == "café"


def test_workbook_with_a_title_other_tabs_and_native_cells(items, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read the rubric first"])
    tab = book.create_sheet("work")
    for row in (
        [],
        ["Batch 1"],
        ["Item", "OK", "score"],
        [1, True, 1.2345678e-8],
        [],
        [3, "no ", 2],
    ):
        tab.append(row)
    book.save(tmp_path / "b.xlsx")
    result = items.annot.attach(tmp_path / "b.xlsx", ["ok", "score"], on="item")
    assert result.rows() == [(1, True, 1.2345678e-8), (2, None, None), (3, False, 2.0)]
    with pytest.raises(an.DataError, match="tab 'work', row 6"):
        items.head(2).annot.attach(tmp_path / "b.xlsx", "ok", on="item")


def test_parquet_keeps_its_dtypes(items, tmp_path):
    pl.DataFrame({"item": [2], "y": ["007"]}).write_parquet(tmp_path / "y.parquet")
    assert items.annot.attach(tmp_path / "y.parquet", "y", on="item")["y"][1] == "007"


@pytest.mark.parametrize("name", ["b.xlsx", "b.parquet", "b.json"])
def test_damaged_file_is_named(items, save, name):
    with pytest.raises(an.DataError, match=name):
        items.annot.attach(save("not that kind of file", name), "y", on="item")


VOTES = [(0, 1, "Yes", 4), (0, 2, "Yes", 5), (0, 3, "No", 3), (1, 1, "No", 1)]


def by_sheet_row(result, sheet, *labels):
    return sheet.select("id").join(result, on="id", maintain_order="left").select(labels).rows()[:3]


@pytest.mark.parametrize("form", ["min", "csv", "full"])
def test_label_studio_exports(sample, sheet, save, form):
    rows, tasks = [], []
    for number, (row, person, ok, stars) in enumerate(VOTES):
        data = sheet.drop("id").row(row, named=True)
        rating = [{"rating": stars}]
        rows.append(
            data
            | {"id": row + 1, "ok": ok, "stars": json.dumps(rating) if form == "csv" else rating}
            | {"annotator": person, "annotation_id": number, "lead_time": 2.5}
        )
        result = [
            {"from_name": "ok", "type": "choices", "value": {"choices": [ok]}},
            {"from_name": "stars", "type": "rating", "value": {"rating": stars}},
        ]
        skipped = {"completed_by": 9, "result": result, "was_cancelled": True}
        annotations = [{"completed_by": person, "result": result}, *[skipped] * (stars == 3)]
        tasks.append({"id": row + 1, "data": data, "annotations": annotations})
    if form == "csv":
        path = save(pl.DataFrame(rows).write_csv())
    else:
        path = save(json.dumps(rows if form == "min" else tasks, indent=2), "export.json")
    result = sample.annot.attach(path, ["ok", "stars"])
    assert by_sheet_row(result, sheet, "ok", "stars") == [(True, 4), (False, 1), (None, None)]


def test_label_studios_task_number_is_not_taken_for_the_id(sample, save):
    with pytest.raises(an.DataError, match="own task number"):
        sample.annot.attach(save("id,ok,annotator,annotation_id,lead_time\n1,Yes,1,1,2\n"), "ok")


@pytest.mark.parametrize("answer", ["Answer.ok", "Answer.ok.label"])
def test_mturk_results_without_rejected_work(sample, sheet, save, answer):
    first, second, third = sheet["annot_key"][:3]
    text = (
        f"HITId,WorkerId,AssignmentStatus,Input.annot_key,Input.ok,{answer},Approve,Reject\n"
        f"H1,W1,Approved,{first},,yes\nH1,W2,Rejected,{first},,no\nH1,W3,Rejected,{first},,junk\n"
        f"H2,W1,Submitted,{second},,no\nH3,W2,Submitted,{third},,no,,too fast\n"
    )
    result = sample.annot.attach(save(text), "ok")
    assert by_sheet_row(result, sheet, "ok") == [(True,), (False,), (None,)]
