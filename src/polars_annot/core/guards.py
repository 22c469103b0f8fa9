"""Checks of values, folded into the aggregates that a step needs anyway."""

import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from polars_annot.core.columns import real
from polars_annot.core.errors import DataError

ROWS = "__rows"


@dataclass(frozen=True)
class Within:
    """The rule that a column is finite, not null and between two limits."""

    argument: str
    column: str
    positive: bool = False
    low: float = 0.0
    high: float = math.inf
    remedy: str = "Fill or remove those rows first."

    def broken(self) -> pl.Expr:
        """True on the rows that break the rule."""
        return ~self._kept().fill_null(False)

    def count(self) -> pl.Expr:
        """The aggregate that `enforce` reads."""
        return (pl.len() - self._kept().sum()).alias(self._name)

    def enforce(self, counts: pl.DataFrame, plan: pl.LazyFrame) -> None:
        """Raise if `counts`, which holds `count()`, shows a broken row of `plan`."""
        if n_broken := int(counts[self._name].sum()):
            self.refuse(n_broken, plan)

    def refuse(self, n_broken: int, plan: pl.LazyFrame) -> None:
        """Raise, with an example from `plan`."""
        example = plan.filter(self.broken()).select(self.column).head(1).collect().item()
        wanted = "finite"
        if self.high < math.inf:
            wanted = f"in {'(' if self.positive else '['}{self.low:g}, {self.high:g}]"
        elif self.low == 0:
            wanted += " and positive" if self.positive else " and not negative"
        raise DataError(
            f"`{self.argument}` (column {self.column!r}) must be {wanted}, but {n_broken:,} "
            f"row(s) are not, such as {'null' if example is None else example}. {self.remedy}"
        )

    def _kept(self) -> pl.Expr:
        # NaN counts as larger than any number.
        low, high = max(self.low, -sys.float_info.max), min(self.high, sys.float_info.max)
        return real(self.column).is_between(low, high, "right" if self.positive else "both")

    @property
    def _name(self) -> str:
        return f"__broken_{self.argument}_{self.column}"


def finite(argument: str, column: str) -> Within:
    """The rule that a column is finite and not null."""
    return Within(argument, column, low=-math.inf)


def require_rows(n_rows: float) -> None:
    """Refuse an empty frame."""
    if not n_rows:
        raise DataError("The frame has no rows. Check the filters and files that lead to it.")


def show(rows: pl.DataFrame, most: int = 5) -> str:
    """Name the first few rows of a small table in a message."""
    shown = [repr(row[0] if len(row) == 1 else row) for row in rows.head(most).rows()]
    more = f" and {rows.height - most:,} more" if rows.height > most else ""
    return ", ".join(shown) + more


def check(plan: pl.LazyFrame, guards: Sequence[Within], *aggregates: pl.Expr) -> pl.DataFrame:
    """Enforce `guards`, refuse an empty frame, and return `aggregates`, all from one pass."""
    counts = (guard.count() for guard in guards)
    found = plan.select(*aggregates, *counts, pl.len().alias(ROWS)).collect()
    require_rows(found[ROWS].item())
    for guard in guards:
        guard.enforce(found, plan)
    return found
