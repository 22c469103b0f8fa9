"""Frames and files as parts: find the table and its header, and interpret no cell."""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from polars_annot.core.errors import ArgumentError, DataError
from polars_annot.core.extras import require_extra
from polars_annot.labels.choices import CHOICES
from polars_annot.labels.parts import Part, places_of
from polars_annot.labels.tools import annotation_rows

_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 50
_TEXT, _JSON = (".csv", ".tsv", ".txt"), (".json", ".jsonl", ".ndjson")
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")


@dataclass(frozen=True)
class Wanted:
    """What makes a row the header: every label, and one of the sets of key columns."""

    labels: list[str]
    keys: list[list[str]]

    def met_by(self, header: Sequence[str]) -> bool:
        """Whether `header` has the columns."""
        return any(
            all(places_of(header, name) for name in [*keys, *self.labels]) for keys in self.keys
        )

    def refusal(self, name: str, rows: Iterable[Sequence[str]]) -> DataError:
        """The error for a source without them, showing the row that is most like a header."""
        names = [*self.labels, *(key for keys in self.keys for key in keys)]
        filled = ([cell for cell in row if cell.strip()] for row in rows)
        best = max(
            filled,
            key=lambda row: (sum(bool(places_of(row, n)) for n in names), len(row)),
            default=[],
        )
        found = f"its columns seem to be {[cell[:40] for cell in best[:40]]}"
        return DataError(
            f"{name} needs the columns {self.labels} and {' or '.join(map(str, self.keys))}, but "
            f"{found if best else 'it is empty'}. Pass the label's name as it is written there, "
            "and name other key columns with `on`."
        )


def frame_part(frame: pl.DataFrame, name: str, wanted: Wanted) -> Part:
    """A frame, with its rows counted from 0."""
    if not wanted.met_by(frame.columns):
        raise wanted.refusal(name, [frame.columns])
    lines = pl.int_range(frame.height, eager=True)
    return Part(name, frame.columns, frame.get_columns(), lines, typed=True)


def file_parts(path: Path, wanted: Wanted, encoding: str) -> list[Part]:
    """The tables of answers in a file, whose suffix gives its format."""
    suffix = path.suffix.lower()
    if suffix not in (known := (*_TEXT, *_JSON, *_WORKBOOKS, ".parquet")):
        raise ArgumentError(f"Cannot read labels from {path}: the formats are {', '.join(known)}.")
    if not path.is_file():
        raise ArgumentError(f"There is no file {path}. Check the name and the working directory.")
    if suffix in _WORKBOOKS:
        return _workbook(path, wanted)
    if suffix == ".parquet":
        try:
            return [frame_part(pl.read_parquet(path, glob=False), str(path), wanted)]
        except pl.exceptions.PolarsError as error:
            raise DataError(f"{path} is not a Parquet file ({error}). Save it again.") from error
    # Bytes that do not decode matter only in a key or a label, and are refused there.
    text = path.read_text(encoding=encoding, errors="replace").removeprefix("\ufeff")
    if "\0" in text[:100]:
        raise DataError(
            f"{path} is not {encoding} text. Save it as UTF-8, or name its encoding, such as "
            "`encoding='utf-16'`."
        )
    if suffix in _JSON:
        return [_json(str(path), text, wanted)]
    with _fields_up_to(len(text)):
        return [_delimited(str(path), text, wanted)]


def _delimited(name: str, text: str, wanted: Wanted) -> Part:
    def rows(separator: str, strict: bool) -> Iterator[list[str]]:
        lines = io.StringIO(text)
        return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)

    seen: list[list[str]] = []
    for separator in _SEPARATORS:
        top = list(islice(rows(separator, strict=False), _HEADER_WITHIN))
        seen += top
        if (start := _header_place(top, wanted)) is None:
            continue
        grid: list[list[str]] = []
        try:
            grid.extend(rows(separator, strict=True))
        except csv.Error as error:
            raise DataError(
                f"{name}, row {len(grid) + 1}: a quotation mark is not closed, or text follows "
                f"the closing one ({error}). Correct that row."
            ) from error
        for line, row in enumerate(grid[start:], start + 1):
            if any(cell.strip() for cell in row[len(grid[start]) :]):
                raise DataError(
                    f"{name}, row {line} has {len(row)} cells and the header has "
                    f"{len(grid[start])}. Put quotation marks around cells that contain "
                    f"{separator!r}, or give the extra column a name."
                )
        return replace(_below(name, grid, start), decimal_point=separator != ";")
    raise wanted.refusal(name, seen)


def _workbook(path: Path, wanted: Wanted) -> list[Part]:
    require_extra("excel", "fastexcel", "Reading a workbook")
    import fastexcel

    try:
        book = fastexcel.read_excel(path)
        tabs = {tab: _cells(book, tab) for tab in book.sheet_names}
    except fastexcel.FastExcelError as error:
        cause = str(error).splitlines()[0]
        raise DataError(
            f"{path} cannot be opened as a workbook ({cause}). Save it again, without a password."
        ) from error
    stored = tabs.pop(CHOICES, pl.DataFrame())
    choices = None if stored.is_empty() else stored.item(0, 0)
    parts, seen = [], []
    for tab, cells in tabs.items():
        grid = cells.fill_null("").rows()
        seen += grid[:_HEADER_WITHIN]
        if (start := _header_place(grid, wanted)) is not None:
            name = str(path) if len(tabs) == 1 else f"{path}, tab {tab!r}"
            parts.append(replace(_below(name, grid, start), choices=choices))
    if not parts:
        raise wanted.refusal(str(path), seen)
    return parts


def _cells(book: Any, tab: str) -> pl.DataFrame:
    """A tab as text. The reader's own text rounds to nine decimals, so numbers are read again."""
    texts, numbers = (
        book.load_sheet(tab, header_row=None, skip_rows=0, dtypes=dtype).to_polars()
        for dtype in ("string", "float")
    )
    cells: pl.DataFrame = texts.with_columns(
        pl.when(pl.col(exact.name).cast(pl.Float64, strict=False) != exact)
        .then(exact.cast(pl.String))
        .otherwise(exact.name)
        for exact in numbers
    )
    return cells


def _json(name: str, text: str, wanted: Wanted) -> Part:
    whole = text.lstrip().startswith("[")
    items: list[tuple[int, Any]] = []
    for line, piece in enumerate([text] if whole else text.split("\n"), 1):
        try:
            value = json.loads(piece) if piece.strip() else {}
        except json.JSONDecodeError as error:
            raise DataError(
                f"{name}, line {line + error.lineno - 1} is not valid JSON ({error.msg}). The "
                "file must be one array of objects, or one object a line."
            ) from error
        items += enumerate(value, 1) if whole else [(line, value)]
    for line, item in items:
        if not isinstance(item, dict):
            raise DataError(f"{name}, row {line} must be a JSON object, got {item!r:.60}.")
    records = [(line, row) for line, item in items for row in annotation_rows(item)]
    header = list(dict.fromkeys(field for _, row in records for field in row))
    if not wanted.met_by(header):
        raise wanted.refusal(name, [header])
    columns = [
        pl.Series([_cell(row.get(f)) for _, row in records], dtype=pl.String) for f in header
    ]
    return Part(name, header, columns, pl.Series([line for line, _ in records]))


def _cell(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else json.dumps(value)


def _header_place(grid: Sequence[Sequence[str]], wanted: Wanted) -> int | None:
    top = enumerate(grid[:_HEADER_WITHIN])
    return next((place for place, row in top if wanted.met_by(row)), None)


def _below(name: str, grid: Sequence[Sequence[str]], start: int) -> Part:
    """The rows under the header, without the repeats of it that pasting files together leaves."""
    header = grid[start]
    body = {n: row for n, row in enumerate(grid[start:], start + 1) if row != header}
    columns = [
        pl.Series([row[at] if at < len(row) else None for row in body.values()], dtype=pl.String)
        for at in range(len(header))
    ]
    return Part(name, list(header), columns, pl.Series(list(body), dtype=pl.Int64))


@contextmanager
def _fields_up_to(size: int) -> Iterator[None]:
    """Lift the csv module's limit of 131,072 characters a cell, which transcripts pass."""
    before = csv.field_size_limit(max(size, csv.field_size_limit()))
    try:
        yield
    finally:
        csv.field_size_limit(before)
