"""The user's aggregations: checked, and given a term name each."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from polars_annot.bootstrap.scheme import COPY
from polars_annot.bootstrap.totals import REDUCTIONS, Totals
from polars_annot.core.columns import Columns, Table, is_number
from polars_annot.core.errors import ArgumentError

type Statistic = pl.Expr | Sequence[pl.Expr]
_EXAMPLE = "such as pl.col('y').mean()"


@dataclass(frozen=True)
class Statistics:
    """Aggregations that give one number a group.

    Attributes:
        expressions: One may give several terms.
        terms: The names of their outputs, in order.
        by: The group columns.
        inputs: The frame's columns that the expressions read.
        reads_copy: Whether they also read `copy`, which the resampling supplies.
        summed: For each term that is made of totals, the columns that it reads; else None.
    """

    expressions: list[pl.Expr]
    terms: list[str]
    by: list[str]
    inputs: pl.Schema
    reads_copy: bool
    summed: list[list[str] | None]

    @classmethod
    def of(cls, table: Table[Any], given: Sequence[Statistic], by: Columns | None) -> Statistics:
        """Check `given` against `table`. Call it before other arguments add columns to that."""
        items = _flatten(given)
        own = table.schema
        groups = table.names("by", by)
        named = {name for item in items for name in item.meta.root_names()}
        # As in `group_by`, a selector does not pick the group columns.
        visible = {name: own[name] for name in own if name in named or name not in groups}
        reads_copy = COPY in named and COPY not in own
        probe = pl.LazyFrame(schema={COPY: pl.UInt32(), **visible} if reads_copy else visible)
        for item in items:
            _outputs(item, probe)
            _require_no_positions(item, probe)
        expressions = [single for item in items for single in _split(item, probe)]
        outputs = [(name, item) for item in expressions for name in _outputs(item, probe)]
        if not any(item.meta.has_multiple_outputs() for item in expressions):
            named = {name for item in expressions for name in item.meta.root_names()}
            visible = {name: dtype for name, dtype in visible.items() if name in named}
        summed = [
            item.meta.root_names() if Totals.of([item], probe.collect_schema()) else None
            for _, item in outputs
        ]
        return cls(expressions, _terms(outputs), groups, pl.Schema(visible), reads_copy, summed)

    @property
    def reads(self) -> list[str]:
        """The input columns that the statistics and their groups need."""
        return self.by + self.inputs.names()


def _flatten(given: Sequence[Statistic]) -> list[pl.Expr]:
    items: list[pl.Expr] = []
    for item in given:
        if isinstance(item, list | tuple):
            items += _flatten(item)
        elif isinstance(item, pl.Expr):
            items.append(item)
        else:
            raise ArgumentError(f"A statistic is a Polars aggregation, {_EXAMPLE}, not {item!r}.")
    return items


def _outputs(statistic: pl.Expr, probe: pl.LazyFrame) -> list[str]:
    try:
        schema = probe.group_by(pl.lit(0).alias("__all")).agg(statistic).collect_schema()
    except pl.exceptions.PolarsError as error:
        cause = str(error).splitlines()[0]
        raise ArgumentError(f"The statistic {statistic} does not fit the frame: {cause}") from error
    for dtype in schema.dtypes()[1:]:
        if not is_number(dtype):
            remedy = "Convert it to a number, for example with `.dt.total_seconds()`"
            if isinstance(dtype, pl.List):
                remedy = f"End it with an aggregation, {_EXAMPLE}"
            raise ArgumentError(
                f"The statistic {statistic} must give one number a group, but gives {dtype}. "
                f"{remedy}."
            )
    return schema.names()[1:]


def _require_no_positions(node: pl.Expr, probe: pl.LazyFrame) -> None:
    """Refuse `pl.nth` and the like, since resampling moves the columns."""
    if not node.meta.has_multiple_outputs():
        return
    if not node.meta.is_column_selection():
        for child in node.meta.pop():
            _require_no_positions(child, probe)
        return
    columns = list(probe.collect_schema().items())
    moved = pl.LazyFrame(schema=columns[1:] + columns[:1])
    if set(probe.select(node).collect_schema()) != set(moved.select(node).collect_schema()):
        raise ArgumentError(f"A statistic picks a column by position, with {node}. Use its name.")


def _split(statistic: pl.Expr, probe: pl.LazyFrame) -> list[pl.Expr]:
    """Write `pl.col("a", "b").mean()` as one statistic a column, which `Totals` can read."""
    inputs = statistic.meta.pop() if statistic.meta.has_multiple_outputs() else []
    if len(inputs) == 1 and inputs[0].meta.is_column_selection():
        for reduce in REDUCTIONS:
            if statistic.meta.eq(reduce(inputs[0])):
                return [reduce(pl.col(name)) for name in probe.select(inputs).collect_schema()]
    return [statistic]


def _terms(outputs: list[tuple[str, pl.Expr]]) -> list[str]:
    """Output names; unaliased statistics that would share one go by their text instead."""
    if not outputs:
        raise ArgumentError(f"There is no statistic to compute. Pass one, {_EXAMPLE}.")
    uses = Counter(name for name, _ in outputs)
    terms = [
        str(item) if uses[name] > 1 and item.meta.eq(item.meta.undo_aliases()) else name
        for name, item in outputs
    ]
    repeated = [term for term, count in Counter(terms).items() if count > 1]
    if repeated:
        raise ArgumentError(f"Several statistics are named {repeated}. Name each with `.alias`.")
    return terms


def result_schema(*parts: Sequence[tuple[str, pl.DataType]]) -> dict[str, pl.DataType]:
    """The schema of a result, whose names come from the verb, `by` and the statistics."""
    columns = [column for part in parts for column in part]
    repeated = [name for name, count in Counter(name for name, _ in columns).items() if count > 1]
    if repeated:
        raise ArgumentError(
            f"The result would have two columns named {repeated}. Rename the `by` column or the "
            "statistic with `.alias`."
        )
    return dict(columns)
