"""Frames and files as one checked table of answers: a row for each item and annotator."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from polars_annot.core.bridge import AnyFrame
from polars_annot.core.columns import is_number
from polars_annot.core.errors import ArgumentError, DataError
from polars_annot.core.record import SEAL, Record, find_record, read_sample
from polars_annot.core.seal import ROW_KEY
from polars_annot.core.vectors import TEXT
from polars_annot.labels.choices import CHOICES, Allowed, Choice, from_texts
from polars_annot.labels.files import Wanted, file_parts, frame_part
from polars_annot.labels.held import held_dtype, present
from polars_annot.labels.ids import with_frame_keys, with_row_keys
from polars_annot.labels.keys import SHEET_KEY
from polars_annot.labels.parts import LINE, SOURCE, Part, cite, places_of
from polars_annot.labels.tools import ANNOTATOR_COLUMNS, rejected, require_true_columns
from polars_annot.labels.values import DECIMAL_POINT, folded, parse, require_among, tidy

type Source = AnyFrame | str | os.PathLike[str]
type Sources = Source | Iterable[Source] | Mapping[str, Source]
ANNOTATOR = "__annotator"
WITNESS = "__witness"


@dataclass(frozen=True)
class Reading:
    """The arguments that say how answers are read."""

    labels: list[str]
    on: list[str]
    annotator: str | None
    choices: Allowed
    decimal_comma: bool | None
    encoding: str


@dataclass(frozen=True)
class Answers:
    """The rows that hold a label.

    Attributes:
        rows: Their keys, labels and places, and `ANNOTATOR` if annotators are known.
        keys: The columns that identify an item, here and in the frame.
        shown: Those columns as people know them.
        record: The draw, if the keys are its row keys.
        witness: The text column of the frame that `WITNESS` should repeat.
    """

    rows: pl.DataFrame
    keys: list[str]
    shown: list[str]
    record: Record | None = None
    witness: str | None = None

    def among(self, items: pl.DataFrame) -> Answers:
        """The answers whose keys are in `items`."""
        rows = self.rows.join(items, on=self.keys, how="semi", maintain_order="left")
        return replace(self, rows=rows)

    def votes(self, label: str, *, anonymous: bool = False) -> pl.DataFrame:
        """One row for each item and annotator; with `anonymous`, every row is a vote."""
        rows = self.rows
        if rows[label].has_nulls():
            rows = rows.drop_nulls(label)
        named = ANNOTATOR in rows.columns
        voter = [*self.keys, ANNOTATOR] if named else self.keys
        if (anonymous and not named) or rows.n_unique(voter) == rows.height:
            return rows
        rows = rows.unique([*voter, label], keep="first", maintain_order=True)
        torn = rows.filter(pl.len().over(voter) > 1).sort(voter, maintain_order=True)
        if torn.height:
            remedy = (
                "One annotator gave both: remove the answer that should not count."
                if named
                else "Remove the wrong ones. If they come from several annotators, name that "
                "column with `annotator`, or pass the files as {annotator: file}."
            )
            raise DataError(
                f"Label {label!r} has different values for the same item: "
                f"{cite(torn, *self.shown, label, most=6)}. {remedy}"
            )
        return rows


def read_answers(sources: Sources, schema: pl.Schema, how: Reading, verb: str) -> Answers:
    """Read `sources` for a frame with this schema."""
    wanted = Wanted(how.labels, _key_options(schema, how.on, verb))
    found = [
        (person, part)
        for person, name, source in _listed(sources)
        for part in _parts(source, name, wanted, how.encoding)
    ]
    parts = [part for _, part in found]
    shown = next((keys for keys in wanted.keys if all(part.has(*keys) for part in parts)), None)
    if shown is None:
        raise DataError("The sources have different key columns. Attach them one at a time.")
    if clash := [name for name in how.labels if name in shown]:
        raise ArgumentError(f"{clash} cannot be both a label and a key. Rename the label.")
    keyed = shown == [SHEET_KEY] and SHEET_KEY not in schema
    record = read_sample(schema, verb) if keyed else None
    witness = _witness(parts, schema, how) if keyed else None
    tables = [_table(part, person, shown, witness, how) for person, part in found]
    allowed = _allowed(parts, schema, how)
    typed_in = keyed or not all(part.typed for part in parts)

    # Each source's keys are converted first, so that a text id never passes through a float.
    tables = [
        with_row_keys(table, record)
        if record
        else with_frame_keys(table, shown, schema, part.typed)
        for table, part in zip(tables, parts, strict=True)
    ]
    rows = tables[0] if len(tables) == 1 else pl.concat(tables, how="diagonal_relaxed")
    if rows.is_empty() and typed_in:
        raise DataError(
            f"{', '.join(part.name for part in parts)}: column {how.labels} has no labels that "
            "count. Check that this is the filled-in copy, and that it was saved."
        )
    for name in how.labels:
        values = _values(rows, name, allowed.get(name), schema, how, typed_in)
        rows.replace_column(rows.get_column_index(name), values)
    return Answers(rows, [ROW_KEY] if keyed else shown, shown, record, witness)


def _key_options(schema: pl.Schema, on: list[str], verb: str) -> list[list[str]]:
    if on:
        return [on]
    if find_record(schema) is None and SEAL not in schema:
        raise ArgumentError(
            f"`{verb}` needs `on`, the columns that identify an item, since the frame is not a "
            "drawn sample."
        )
    return [[SHEET_KEY], read_sample(schema, verb).id or [SEAL]]


def _listed(sources: Sources) -> list[tuple[str | None, str, Source]]:
    """Each source with its annotator, if that is known, and the name it has if it is a frame."""
    listed: list[tuple[str | None, str, Source]] = []
    if isinstance(sources, pl.DataFrame | pl.LazyFrame | str | os.PathLike):
        listed = [(None, "`labels`", sources)]
    elif isinstance(sources, Mapping):
        listed = [(str(who), f"`labels[{who!r}]`", source) for who, source in sources.items()]
    elif isinstance(sources, Iterable) and not hasattr(sources, "columns"):
        listed = [(None, f"`labels[{place}]`", source) for place, source in enumerate(sources)]
    if not listed or not all(
        isinstance(source, pl.DataFrame | pl.LazyFrame | str | os.PathLike) for *_, source in listed
    ):
        raise ArgumentError(
            "`labels` takes a Polars frame or a path, a list of at least one of them, or "
            f"{{annotator: frame or path}}, got {type(sources).__name__} {sources!r:.80}."
        )
    return listed


def _parts(source: Source, name: str, wanted: Wanted, encoding: str) -> list[Part]:
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        frame = source.collect() if isinstance(source, pl.LazyFrame) else source
        return [frame_part(frame, name, wanted)]
    return file_parts(Path(source).expanduser(), wanted, encoding)


def _witness(parts: list[Part], schema: pl.Schema, how: Reading) -> str | None:
    """The most telling text column that the sheet showed and the frame still has."""
    variety = {
        name: part.columns[places[0]].n_unique()
        for part in parts
        for name, dtype in schema.items()
        if isinstance(dtype, TEXT) and name not in (*how.labels, how.annotator, "id", "annotator")
        if len(places := places_of(part.header, name)) == 1
        and isinstance(part.columns[places[0]].dtype, TEXT)
    }
    return max(variety, key=variety.__getitem__, default=None)


def _table(
    part: Part, person: str | None, keys: list[str], witness: str | None, how: Reading
) -> pl.DataFrame:
    """The part's rows that hold a label, under the names that the frame uses."""
    require_true_columns(part, keys, how.labels)
    table = pl.DataFrame([*(part.get(n) for n in [*keys, *how.labels]), part.lines.alias(LINE)])
    more = [pl.lit(part.name).alias(SOURCE), pl.lit(part.decimal_point).alias(DECIMAL_POINT)]
    more += [present(name, table.schema[name]) for name in how.labels]
    if (who := _annotator(part, person, how)) is not None:
        more.append(folded(who).alias(ANNOTATOR))
    if witness and (text := part.get(witness)) is not None:
        more.append(pl.lit(text).cast(pl.String).alias(WITNESS))
    counts = pl.any_horizontal(pl.col(how.labels).is_not_null())
    if (refused := rejected(part)) is not None:
        counts &= ~pl.lit(refused)
    table = table.with_columns(more).filter(counts)
    for name in () if part.typed else [*keys, *how.labels]:
        garbled = table.filter(pl.col(name).str.contains("\ufffd"))
        if garbled.height:
            raise DataError(
                f"Column {name!r} is not {how.encoding} text: {cite(garbled, name)}. Save the "
                "file as UTF-8, or name its encoding, such as `encoding='cp1252'`."
            )
    return table


def _annotator(part: Part, person: str | None, how: Reading) -> pl.Expr | None:
    if person is not None and how.annotator is None:
        return pl.lit(person)
    usual = [name for name in ANNOTATOR_COLUMNS if name not in [*how.labels, *how.on]]
    for name in [how.annotator] if how.annotator else usual:
        if (column := part.get(name)) is not None:
            return pl.lit(column)
    if how.annotator:
        raise ArgumentError(
            f"`annotator`: {part.name} has no column {how.annotator!r}. It has {part.header}."
        )
    return None


def _allowed(parts: list[Part], schema: pl.Schema, how: Reading) -> Allowed:
    """Each label's choices: from the call, else the frame's Enum, else the sheets."""
    texts = [part.choices for part in parts if part.choices]
    for part in parts:
        if (column := part.get(CHOICES)) is not None:
            texts += column.drop_nulls().unique(maintain_order=True).to_list()
    stored = {} if how.choices.keys() == set(how.labels) else from_texts(filter(str.strip, texts))
    names, allowed = list(stored), {}
    for name in how.labels:
        if isinstance(dtype := schema.get(name), pl.Enum):
            allowed[name] = dtype.categories.to_list()
        elif places := places_of(names, name):
            allowed[name] = stored[names[places[0]]]
    return allowed | how.choices


def _values(
    rows: pl.DataFrame,
    name: str,
    choices: list[Choice] | None,
    schema: pl.Schema,
    how: Reading,
    typed_in: bool,
) -> pl.Series:
    values, held = rows[name], held_dtype(schema, name)
    if not (is_number(values.dtype) or isinstance(values.dtype, (*TEXT, pl.Null))):
        raise ArgumentError(
            f"Label {name!r} must be Boolean, numeric or text, but is {values.dtype}. Convert it, "
            "or use one column for each of its parts."
        )
    if isinstance(values.dtype, TEXT):
        if not (typed_in or choices or (held is not None and is_number(held))):
            return values
    elif not (choices and isinstance(choices[0], str)):
        if choices:
            require_among(rows, values, choices)
        return values
    return parse(rows.with_columns(tidy(pl.col(name))), name, choices, held, how.decimal_comma)
