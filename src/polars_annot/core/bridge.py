"""The one place where a verb meets an eager or a lazy frame.

A verb is a `Step`: a function from a LazyFrame to its result. A step may first run reductions
over its input (stratum sizes, a multiplier, the keys to select), raise on what they show, and
then return an elementwise plan. On a DataFrame the step runs at once. On a LazyFrame it becomes
a source node that runs it at `collect`. The optimiser sees only that node, so no later filter,
`head` or `select` can reach a draw or remove a check, while the columns that a query does not
use are still never read.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple, TypeVar

import polars as pl
from polars.io.plugins import register_io_source

from polars_annot.core.engine import batches_of, plan_of
from polars_annot.core.errors import ArgumentError

Frame = TypeVar("Frame", pl.DataFrame, pl.LazyFrame)
type AnyFrame = pl.DataFrame | pl.LazyFrame
type Step = Callable[[pl.LazyFrame], AnyFrame]

# Input up to this size is read once and held while a step makes its passes. Larger input is
# read again for each pass, so memory stays bounded.
HOLD_BYTES = 512 * 2**20


class Source(NamedTuple):
    """A plan, and whether it starts from input that was small enough to hold."""

    plan: pl.LazyFrame
    held: bool = False


def schema_of(frame: AnyFrame) -> pl.Schema:
    """Return the frame's schema without reading its rows."""
    if not isinstance(frame, pl.DataFrame | pl.LazyFrame):
        raise ArgumentError(
            f"Expected a Polars DataFrame or LazyFrame, got {type(frame).__name__}. "
            "Convert it first, for example with `pl.from_pandas`."
        )
    return frame.collect_schema()


def run[Frame: (pl.DataFrame, pl.LazyFrame)](
    frame: Frame,
    verb: str,
    step: Step,
    *,
    reads: Iterable[str],
    adds: Mapping[str, pl.DataType] | None = None,
    gives: Mapping[str, pl.DataType] | None = None,
    hold: bool = True,
) -> Frame:
    """Apply `step` to `frame` now (DataFrame) or at `collect` (LazyFrame).

    Args:
        frame: The verb's input.
        verb: Shown in query plans.
        step: Gets the input with at least the columns in `reads`, and must not assume others.
        reads: The input columns that the step looks at.
        adds: For a step that keeps the input's columns, those that it adds or replaces.
        gives: For a step that returns a new table, its schema.
        hold: False for a step that streams its input in passes that it counts itself.
    """
    source = schema_of(frame)
    schema = pl.Schema(gives if gives is not None else {**source, **(adds or {})})
    if isinstance(frame, pl.DataFrame):
        return plan_of(step(plan_of(frame))).select(schema.names()).collect()
    needs = set(reads)

    def resolve(wanted: Iterable[str]) -> Source:
        used = needs if gives is not None else needs | (set(wanted) - set(adds or ()))
        # One column at least, or the frame would lose its height.
        columns = [name for name in source if name in used] or source.names()[:1]
        plan, held = _open(frame, columns, hold)
        return Source(plan_of(step(plan)), held)

    return defer(verb, resolve, schema)


def defer(
    verb: str, resolve: Callable[[list[str]], Source], schema: Mapping[str, pl.DataType]
) -> pl.LazyFrame:
    """Return a LazyFrame that calls `resolve(wanted columns)` for its plan at each `collect`."""

    def batches(
        columns: list[str] | None, predicate: pl.Expr | None, n_rows: int | None, _: int | None
    ) -> Iterator[pl.DataFrame]:
        wanted = list(schema) if columns is None else columns
        tested = [] if predicate is None else predicate.meta.root_names()
        plan = resolve([*wanted, *tested]).plan
        if (own := getattr(plan, "_annot_batches", None)) is not None:
            yield from own(columns, predicate, n_rows, None)
            return
        if n_rows is not None:
            plan = plan.head(n_rows)
        if predicate is not None:
            plan = plan.filter(predicate)
        yield from batches_of(plan.select(wanted or list(schema)[:1]))

    result = register_io_source(batches, schema=schema, is_pure=True, explain_name=f"annot.{verb}")
    result._annot_resolve = resolve  # type: ignore[attr-defined]
    return result


def stream(
    parts: Callable[[list[str]], Iterable[pl.DataFrame]], schema: Mapping[str, pl.DataType]
) -> pl.LazyFrame:
    """Return a LazyFrame of the batches that `parts(columns used)` makes as they are asked for."""

    def batches(
        columns: list[str] | None, predicate: pl.Expr | None, n_rows: int | None, _: int | None
    ) -> Iterator[pl.DataFrame]:
        wanted = columns or list(schema)
        for part in parts([*wanted, *([] if predicate is None else predicate.meta.root_names())]):
            if n_rows is not None:
                part = part.head(n_rows)
                n_rows -= part.height
            part = part if predicate is None else part.filter(predicate)
            yield pl.DataFrame([part[name] for name in wanted])
            if n_rows == 0:
                return

    result = register_io_source(batches, schema=schema, is_pure=True)
    result._annot_batches = batches  # type: ignore[attr-defined]
    return result


def hold(plan: pl.LazyFrame) -> Source:
    """Return `plan`'s rows from memory if they fit in `HOLD_BYTES`, else `plan` itself."""
    parts, size = [], 0.0
    for part in batches_of(plan):
        size += part.estimated_size()
        if size > HOLD_BYTES:
            return Source(plan)
        parts.append(part)
    return Source(plan_of(pl.concat(parts)) if parts else plan.clear(), held=True)


def _open(frame: pl.LazyFrame, columns: list[str], held: bool) -> Source:
    # A verb that directly follows another continues its plan, so that the earlier verb's
    # reductions run once however many passes the later one makes.
    resolve = getattr(frame, "_annot_resolve", None)
    if resolve is not None:
        frame, small = resolve(columns)
        held = held and small
    return hold(frame.select(columns)) if held else Source(frame.select(columns))
