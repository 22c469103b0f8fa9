"""The columns that hold the rows, resolved and checked without reading any."""

from collections.abc import Collection
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import polars as pl

from polars_annot.core.columns import Column, Columns, Table
from polars_annot.core.errors import ArgumentError
from polars_annot.core.record import PI, SELECTED, find_record, require_columns

type Stored = bool | Column | Collection[int]


@dataclass(frozen=True)
class Source:
    """Column names by role.

    Attributes:
        names: The bins of wide input; None for long input.
        stored: Whose labels to draw: everyone's or no one's, a Boolean column, or row numbers.
        drawn: Whether the frame is a drawn sample, whose labels count on selected rows alone.
    """

    values: list[str]
    names: pl.Series | None
    id: list[str]
    bin: str | None
    weight: str | None
    label: str | None
    stored: bool | str | list[int]
    drawn: bool

    @property
    def per_row(self) -> list[str]:
        """The columns that describe a row as a whole."""
        flag = self.stored if isinstance(self.stored, str) else None
        names = [self.weight, self.label, flag, *([SELECTED, PI] if self.drawn else [])]
        return list(dict.fromkeys(name for name in names if name is not None))

    @property
    def reads(self) -> list[str]:
        """All the columns that are read."""
        bin = [] if self.bin is None else [self.bin]
        return list(dict.fromkeys([*self.values, *self.id, *bin, *self.per_row]))


def find_source(
    table: Table[Any],
    likelihood: Columns,
    id: Columns | None,
    bin: Column | None,
    weight: Column | None,
    label: Column | None,
    store_labels: Stored,
) -> Source:
    """Resolve the column arguments, adding to `table` those that are computed."""
    given = table.frame.lazy()
    values = table.names("likelihood", likelihood, numeric=True)
    ids, bin_name = table.names("id", id), table.optional("bin", bin)
    names = None
    if bin_name is None:
        names = pl.Series("bin", _output_names(given, likelihood), pl.String)
        if names.n_unique() != len(names) or len(names) != len(values):
            raise ArgumentError(
                f"The `likelihood` columns name the bins and must differ, got {names.to_list()}. "
                "Give each expression its own `alias`."
            )
    elif len(values) != 1 or not ids:
        raise ArgumentError(
            "Long input takes one `likelihood` column, with `id` and `bin`. For one column a "
            "bin, leave `bin` out."
        )
    if taken := {"chain", "draw", "bin", "probability"} & set(ids):
        raise ArgumentError(f"The results have their own columns {sorted(taken)}. Rename `id`.")
    weight_name, label_name = (
        table.optional("weight", weight, numeric=True),
        table.optional("label", label),
    )
    record = find_record(table.schema)
    drawn = label_name is not None and record is not None and record.draw is not None
    if drawn:
        require_columns(table.schema, "gibbs", [SELECTED, PI])
    stored = _stored(table, store_labels)
    return Source(values, names, ids, bin_name, weight_name, label_name, stored, drawn)


def _output_names(frame: pl.LazyFrame, columns: Columns) -> list[str]:
    items = [columns] if isinstance(columns, str | pl.Expr) else columns
    names: list[str] = []
    for item in items:
        names += [item] if isinstance(item, str) else frame.select(item).collect_schema().names()
    return names


def _stored(table: Table[Any], given: Stored) -> bool | str | list[int]:
    if isinstance(given, bool):
        return given
    if isinstance(given, str | pl.Expr):
        name = table.name("store_labels", given)
        if table.schema[name] == pl.Boolean:
            return name
    elif isinstance(given, Collection) and all(
        isinstance(row, Integral) and not isinstance(row, bool) for row in given
    ):
        return sorted({int(row) for row in given})
    raise ArgumentError(
        "`store_labels` takes True, a Boolean column or expression, or a list of row numbers."
    )
