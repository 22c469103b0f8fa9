"""What every design verb does around its rule."""

from collections.abc import Callable, Sequence

import polars as pl

from polars_annot.core.bridge import Frame, run
from polars_annot.core.columns import Table
from polars_annot.core.errors import ArgumentError
from polars_annot.core.record import PI, RECORD, Record, find_record

type Rule = Callable[[pl.LazyFrame], pl.LazyFrame]


def add_design(table: Table[Frame], record: Record, rule: Rule, reads: Sequence[str] = ()) -> Frame:
    """Add `pi` by `rule`, and the record. An earlier design that was not drawn is replaced."""
    verb = f"design_{record.design}"
    earlier = find_record(table.schema)
    if earlier is not None and earlier.draw is not None:
        raise ArgumentError(
            f"`{verb}` would replace the design of a sample that is already drawn. Use `top_up` "
            "for more labels, or drop 'pi', 'annot', 'selected' and 'annot_seal' to start again."
        )
    if earlier is None or earlier.design == "shortlist":
        table.reserve(verb, [RECORD] if record.inputs.get("pi") == PI else [PI, RECORD])
    return run(
        table.frame,
        verb,
        lambda plan: rule(plan).with_columns(record.column()),
        reads=[*record.strata, *record.cluster, *record.inputs.values(), *reads],
        adds={PI: pl.Float64(), RECORD: record.dtype},
    )


def named(**inputs: str | None) -> dict[str, str]:
    """A record's `inputs`, without the arguments that were not given."""
    return {argument: name for argument, name in inputs.items() if name is not None}
