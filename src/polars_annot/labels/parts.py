"""One table of answers, and the ways in which people and tools name its columns."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from polars_annot.core.errors import DataError

SOURCE = "__source"
LINE = "__line"
# MTurk prefixes the columns that it was given and those that its workers filled in.
_SPELLINGS = ("{}", "Answer.{}", "Answer.{}.label", "Input.{}")


@dataclass(frozen=True)
class Part:
    """A frame, a file, or one tab of a workbook.

    Attributes:
        name: What messages call it.
        header: Its column names as they were written.
        columns: The cells under each name.
        lines: Each row's number, as the program that opens the source shows it.
        typed: Whether the values have dtypes of their own, as opposed to being typed-in text.
        decimal_point: Whether the format implies that "1.234" is a little over one.
        choices: What `write_sheet` stored about the allowed labels.
    """

    name: str
    header: list[str]
    columns: list[pl.Series]
    lines: pl.Series
    typed: bool = False
    decimal_point: bool = True
    choices: str | None = None

    def get(self, name: str) -> pl.Series | None:
        """The column that stands for `name`, if there is one."""
        places = places_of(self.header, name)
        if len(places) > 1:
            raise DataError(
                f"{self.name} has {len(places)} columns called {name!r}. Rename or remove all "
                "but the one to read."
            )
        return self.columns[places[0]].alias(name) if places else None

    def has(self, *names: str) -> bool:
        """Whether there is a column for each of `names`."""
        return all(places_of(self.header, name) for name in names)


def places_of(header: Sequence[str], name: str) -> list[int]:
    """Where `name` is in `header`: exactly, or else apart from case, spaces and punctuation."""
    if name in header:
        return [place for place, cell in enumerate(header) if cell == name]
    cells = [_plain(cell) for cell in header]
    for spelling in _SPELLINGS if _plain(name) else ():
        if (wanted := _plain(spelling.format(name))) in cells:
            return [place for place, cell in enumerate(cells) if cell == wanted]
    return []


def cite(rows: pl.DataFrame, *columns: str, most: int = 5) -> str:
    """Name the first few rows in a message: their values in `columns`, and where they are."""
    shown = [
        f"{', '.join(map(repr, values))} ({source}, row {line})"
        for source, line, *values in rows.head(most).select(SOURCE, LINE, *columns).rows()
    ]
    return "; ".join(shown) + (f"; and {rows.height - most:,} more" if rows.height > most else "")


def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())
