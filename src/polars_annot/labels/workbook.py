"""A sheet as an Excel workbook."""

import io
import math
from pathlib import Path
from typing import Any

import polars as pl

from polars_annot.core.errors import DataError
from polars_annot.core.extras import require_extra
from polars_annot.labels.choices import CHOICES, Allowed, to_text
from polars_annot.labels.keys import SHEET_KEY

_MOST_ROWS, _MOST_CHARACTERS, _MOST_DIGITS = 2**20 - 1, 2**15 - 1, 15
_NARROWEST, _WIDEST = 12, 70


def write_workbook(rows: pl.DataFrame, path: Path, labels: list[str], allowed: Allowed) -> None:
    """Write text, numbers and Booleans, with a frozen header and a drop-down for each choice."""
    require_extra("excel", "xlsxwriter", "Writing a workbook")
    import xlsxwriter

    _require_fit(rows)
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        tab = book.add_worksheet("labels")
        tab.freeze_panes(1, 1)
        heading = book.add_format({"bold": True, "bottom": 1, "bg_color": "#E8E8E8"})
        for place, column in enumerate(rows):
            options = allowed.get(column.name, [])
            style: dict[str, Any] = {"text_wrap": True, "valign": "top"}
            if column.name in labels:
                style |= {"bg_color": "#FFF8DC", "border": 1, "border_color": "#D0D0D0"}
            # The text format keeps a cell from turning into a formula or a date when edited.
            textual = column.dtype == pl.String and column.name not in labels
            if textual or (options and isinstance(options[0], str)):
                style["num_format"] = "@"
            texts = [column.name, *map(str, options), *column.cast(pl.String).drop_nulls()]
            tab.set_column(place, place, min(max(_NARROWEST, *map(len, texts)) + 2, _WIDEST))
            _write(tab, 0, place, column.name, heading)
            cells = book.add_format(style)
            for row, value in enumerate(column, 1):
                _write(tab, row, place, value, cells)
        if allowed:
            _add_choices(book, tab, rows, allowed)
    path.write_bytes(content.getvalue())


def _add_choices(book: Any, tab: Any, rows: pl.DataFrame, allowed: Allowed) -> None:
    """The lists live on a hidden tab, since an inline one can hold no comma and little text."""
    from xlsxwriter.utility import xl_range_abs

    lists = book.add_worksheet(CHOICES)
    lists.hide()
    _write(lists, 0, 0, to_text(allowed))
    for place, (label, options) in enumerate(allowed.items(), 1):
        for row, option in enumerate(options):
            _write(lists, row, place, option)
        source = f"={CHOICES}!{xl_range_abs(0, place, len(options) - 1, place)}"
        at = rows.get_column_index(label)
        tab.data_validation(1, at, rows.height, at, {"validate": "list", "source": source})


def _write(tab: Any, row: int, place: int, value: Any, style: Any = None) -> None:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        tab.write_blank(row, place, None, style)
    elif isinstance(value, bool):
        tab.write_boolean(row, place, value, style)
    elif isinstance(value, str) or abs(value) >= 10**_MOST_DIGITS:
        text = str(value)
        if text.startswith("<r>") and text.endswith("</r>"):
            # XlsxWriter takes such a string for its own markup, unless it comes in pieces.
            tab.write_rich_string(row, place, text[0], text[1], text[2:], *filter(None, [style]))
        else:
            tab.write_string(row, place, text, style)
    else:
        tab.write_number(row, place, value, style)


def _require_fit(rows: pl.DataFrame) -> None:
    remedy = "Write .jsonl, .json or .csv instead"
    if rows.height > _MOST_ROWS:
        raise DataError(f"A workbook holds {_MOST_ROWS:,} rows, not {rows.height:,}. {remedy}.")
    for column in rows.select(pl.col(pl.String)):
        long = rows.filter(column.str.len_chars() > _MOST_CHARACTERS)
        if long.height:
            raise DataError(
                f"Column {column.name!r} passes Excel's {_MOST_CHARACTERS:,} characters a cell on "
                f"{long.height:,} row(s), such as {long[SHEET_KEY][0]!r}, and annotators would "
                f"not see the end. {remedy}, or show a shortened column."
            )
