"""The `write_sheet` verb."""

import json
import os
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import polars as pl

from polars_annot.core.bridge import AnyFrame, schema_of
from polars_annot.core.columns import Columns, Table
from polars_annot.core.errors import ArgumentError, DataError
from polars_annot.core.random import KEY, with_key
from polars_annot.core.record import SELECTED, read_sample
from polars_annot.core.seal import ROW_KEY, with_row_key
from polars_annot.labels.choices import CHOICES, Allowed, Choices, by_label, label_names, to_text
from polars_annot.labels.held import is_labeled, require_free
from polars_annot.labels.keys import SHEET_KEY, key_text
from polars_annot.labels.workbook import write_workbook

_FORMULA = r"^(\s*[=+\-@]|[\t\r])"


def write_sheet(
    frame: AnyFrame,
    path: str | os.PathLike[str],
    *,
    columns: Columns,
    label: str | Sequence[str] = "label",
    choices: Choices | None = None,
    overwrite: bool = False,
) -> None:
    """Write the selected rows that still need a label, for people to fill in.

    The rows are in random order, so those above any stopping point are a random part of the
    sample. The sheet has `annot_key`, then `columns`, then the label. It shows nothing else of
    the frame, so neither a proxy nor a stratum can sway an annotator.

    Args:
        frame: A drawn sample, or some of its rows.
        path: Ends in .xlsx (extra `excel`), .csv, .tsv, .jsonl, or .json for Label Studio tasks.
        columns: What annotators see.
        label: The columns to fill in. A row that has them all is left out.
        choices: The allowed labels, or `{label: choices}`. They travel with the sheet, and
            `attach` refuses any other. A workbook offers them in a drop-down.
        overwrite: Whether to replace a file that exists.

    Examples:
        >>> import pathlib, tempfile
        >>> df = pl.DataFrame({"id": range(100), "text": "some text"})
        >>> sample = df.annot.design_uniform(10).annot.draw("id", seed=1)
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     path = pathlib.Path(folder, "to_label.csv")
        ...     sample.annot.write_sheet(path, columns=["text"], label="spam")
        ...     sheet = pl.read_csv(path)
        >>> sheet.columns, sheet.height
        (['annot_key', 'text', 'spam'], 10)
    """
    schema_of(frame)
    table = Table(frame.lazy())
    record = read_sample(table.schema, "write_sheet")
    target, labels = Path(path).expanduser(), label_names(label)
    require_free(record, labels)
    pending = pl.col(SELECTED) & ~is_labeled(table.schema, labels)
    shown, allowed = table.names("columns", columns), by_label(choices, labels)
    _require_columns(table.schema, shown, labels)
    _require_target(target, overwrite)

    plan = with_row_key(table.frame.filter(pending), record)
    plan = with_key(plan, [ROW_KEY], record.seed, "sheet").sort(KEY)
    answers = (pl.col(n) if n in table.schema else pl.lit(None, pl.String).alias(n) for n in labels)
    rows = plan.select(key_text(pl.col(ROW_KEY), record), *shown, *answers).collect()
    if rows.is_empty():
        raise DataError(
            f"No selected row lacks {labels}, so there is nothing to write. Use `top_up` for more "
            "rows, or another `label` for a second opinion."
        )
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".annot") as folder:
        draft = Path(folder, target.name)
        _WRITERS[target.suffix.lower()](rows, draft, labels, allowed)
        _require_target(target, overwrite)
        draft.replace(target)


def _require_columns(schema: pl.Schema, shown: list[str], labels: list[str]) -> None:
    if not shown:
        raise ArgumentError("`columns` is empty. Name what annotators need to see.")
    if taken := [name for name in shown if name in (*labels, SHEET_KEY, CHOICES)]:
        raise ArgumentError(
            f"`columns` has {taken}, which the sheet adds itself. Leave them out, or choose "
            "another `label`."
        )
    if opaque := [name for name in shown if schema[name] in (pl.Binary, pl.Object)]:
        raise ArgumentError(f"`columns` {opaque} cannot be shown. Convert them to text first.")


def _require_target(target: Path, overwrite: bool) -> None:
    if target.suffix.lower() not in _WRITERS:
        raise ArgumentError(f"`path` must end in one of {', '.join(_WRITERS)}, got {target}.")
    if not target.parent.is_dir():
        raise ArgumentError(f"There is no folder {target.parent}. Create it first.")
    if target.exists() and not overwrite:
        raise ArgumentError(
            f"{target} exists and may hold labels. Choose another name, or pass `overwrite=True`."
        )


def _flat(rows: pl.DataFrame) -> pl.DataFrame:
    """The rows with every column that is not numeric or Boolean as text."""

    def flat(column: pl.Series) -> pl.Series:
        if column.dtype.is_nested():
            texts = (json.dumps(v, ensure_ascii=False, default=str) for v in column.to_list())
            return pl.Series(column.name, texts, pl.String).set(column.is_null(), None)
        if column.dtype == pl.Duration:
            return column.dt.to_string("polars")
        plain = column.dtype.is_numeric() or column.dtype == pl.Boolean
        return column if plain else column.cast(pl.String)

    return pl.DataFrame([flat(column) for column in rows])


def _with_choices(rows: pl.DataFrame, allowed: Allowed) -> pl.DataFrame:
    return rows.with_columns(pl.lit(to_text(allowed)).alias(CHOICES)) if allowed else rows


def _write_xlsx(rows: pl.DataFrame, path: Path, labels: list[str], allowed: Allowed) -> None:
    write_workbook(_flat(rows), path, labels, allowed)


def _write_csv(rows: pl.DataFrame, path: Path, labels: list[str], allowed: Allowed) -> None:
    # An apostrophe keeps a spreadsheet from running text as a formula, and the byte-order mark
    # makes Excel read UTF-8.
    rows = _with_choices(_flat(rows), allowed)
    rows = rows.with_columns(pl.col(pl.String).str.replace(_FORMULA, "'$1"))
    rows.columns = pl.Series(rows.columns).str.replace(_FORMULA, "'$1").to_list()
    rows.write_csv(path, separator="\t" if path.suffix.lower() == ".tsv" else ",", include_bom=True)


def _write_lines(rows: pl.DataFrame, path: Path, labels: list[str], allowed: Allowed) -> None:
    _with_choices(rows, allowed).write_ndjson(path)


def _write_tasks(rows: pl.DataFrame, path: Path, labels: list[str], allowed: Allowed) -> None:
    # Label Studio adds the label, under the name of its control tag.
    _with_choices(rows.drop(labels), allowed).select(data=pl.struct(pl.all())).write_json(path)


_WRITERS: dict[str, Callable[[pl.DataFrame, Path, list[str], Allowed], None]] = {
    ".xlsx": _write_xlsx,
    ".csv": _write_csv,
    ".tsv": _write_csv,
    ".jsonl": _write_lines,
    ".ndjson": _write_lines,
    ".json": _write_tasks,
}
