"""The `attach` verb."""

from collections.abc import Sequence
from typing import Literal

import polars as pl

from polars_annot.core.arguments import one_of
from polars_annot.core.bridge import Frame, run
from polars_annot.core.columns import Table, is_number, real
from polars_annot.core.errors import ArgumentError, DataError
from polars_annot.core.lookup import lookup
from polars_annot.core.record import find_record
from polars_annot.core.vectors import TEXT
from polars_annot.labels.answers import Answers, Reading, Sources, read_answers
from polars_annot.labels.choices import Choices, by_label, label_names
from polars_annot.labels.combine import combined
from polars_annot.labels.held import is_labeled, present, require_free, soft_columns
from polars_annot.labels.match import columns_read, matching_rows, with_keys
from polars_annot.labels.parts import cite
from polars_annot.labels.values import respelled

_NEW = "__new_"


def attach(
    frame: Frame,
    labels: Sources,
    label: str | Sequence[str],
    *,
    on: str | Sequence[str] | None = None,
    annotator: str | None = None,
    combine: Literal["auto", "majority", "mean", "soft"] = "auto",
    ties: Literal["random", "blank", "raise"] = "random",
    choices: Choices | None = None,
    overwrite: bool = False,
    unknown: Literal["raise", "drop"] = "raise",
    decimal_comma: bool | None = None,
    encoding: str = "utf-8",
) -> Frame:
    """Add labels from frames or files, keeping every row, their order and earlier labels.

    The labels are read and checked at the call. Their keys are checked against the frame when
    the plan runs.

    Args:
        frame: A drawn sample, or any frame if `on` is given.
        labels: A frame or a path, a list of them, or `{annotator: frame or path}`. Files may be
            CSV, TSV, XLSX, Parquet, JSON Lines, Label Studio exports or MTurk batch results.
        label: The columns to take. Typed-in text becomes Boolean if it is yes and no, numeric if
            it is numbers, and otherwise classes, whatever its case and spaces.
        on: The key columns. The default is `annot_key`, or else the draw's `id`.
        annotator: The column that says who answered. `annotator` and `WorkerId` need no naming.
        combine: How an item's votes become one label. "auto" is "mean" for numbers and
            "majority" for the rest. "soft" gives each class's share of the votes, in columns
            named `label=class`. Under "auto", repeats without an annotator must agree.
        ties: What "majority" does with a tie. "random" picks one of the leading labels by a hash
            of the key, which favours no class and is the same on every run. "blank" leaves the
            item unlabelled.
        choices: The allowed labels, or `{label: choices}`. The default is what the sheet was
            written with.
        overwrite: Whether a new label may replace a different one that the frame holds.
        unknown: What to do with labels whose key is not in the frame.
        decimal_comma: Whether "1,234" is a little over one, where the file does not show it.
        encoding: The encoding of text files.

    Examples:
        >>> df = pl.DataFrame({"id": [1, 2, 3]})
        >>> first = pl.DataFrame({"id": [3], "spam": [True]})
        >>> second = pl.DataFrame({"id": [1], "spam": [False]})
        >>> df = df.annot.attach(first, "spam", on="id").annot.attach(second, "spam", on="id")
        >>> df["spam"].to_list()
        [False, None, True]
    """
    table = Table(frame)
    schema, names = table.schema, label_names(label)
    one_of("combine", combine, ["auto", "majority", "mean", "soft"])
    one_of("ties", ties, ["random", "blank", "raise"])
    strict = one_of("unknown", unknown, ["raise", "drop"]) == "raise"
    require_free(find_record(schema), names)
    keys = [] if on is None else table.names("on", label_names(on, "on"))
    how = Reading(names, keys, annotator, by_label(choices, names), decimal_comma, encoding)
    answers: Answers = read_answers(labels, schema, how, "attach")

    items = {n: combined(answers, n, combine, ties, soft_columns(schema, n)) for n in names}
    adds = {
        column: _common_dtype(column, schema.get(column), dtype)
        for new in items.values()
        for column, dtype in new.schema.items()
        if column not in answers.keys
    }
    held: list[str] = [column for column in adds if column in schema]

    def step(plan: pl.LazyFrame) -> pl.LazyFrame:
        found = matching_rows(plan, answers, held, strict=strict)
        result = with_keys(plan, answers)
        for name, new in items.items():
            columns = [column for column in new.columns if column in adds]
            if name in columns and isinstance(schema.get(name), pl.String | pl.Categorical):
                known = plan.select(pl.col(name).unique()).collect().to_series()
                new = new.with_columns(respelled(new[name], known))
            new = new.select(
                *answers.keys, *(pl.col(c).cast(adds[c]).alias(_NEW + c) for c in columns)
            )
            earlier = {c: _earlier(schema, name, c).cast(adds[c]) for c in columns}
            if not overwrite and set(columns) & set(held):
                _require_no_change(found.join(new, on=answers.keys), earlier, answers, adds)
            result = lookup(result, new, answers.keys).with_columns(
                pl.coalesce(_NEW + column, before).alias(column)
                for column, before in earlier.items()
            )
        return result

    return run(frame, "attach", step, reads=[*columns_read(answers), *held], adds=adds)


def _common_dtype(name: str, held: pl.DataType | None, new: pl.DataType) -> pl.DataType:
    """A dtype that keeps both the labels that the frame holds and the new ones."""
    if held is None or held == pl.Null:
        return new
    if new in (held, pl.Null):
        return held
    if isinstance(held, pl.Enum) and isinstance(new, pl.Enum):
        return pl.Enum(pl.concat([held.categories, new.categories]).unique(maintain_order=True))
    if isinstance(held, TEXT) and isinstance(new, TEXT):
        return held
    if is_number(held) and is_number(new):
        whole = all(dtype.is_integer() or dtype == pl.Boolean for dtype in (held, new))
        return pl.Int64() if whole else pl.Float64()
    raise ArgumentError(
        f"The frame's column {name!r} is {held} and the new labels are {new}. Cast one of them, "
        "or rename the frame's column."
    )


def _earlier(schema: pl.Schema, label: str, column: str) -> pl.Expr:
    """What the frame holds for one of a label's columns."""
    if column in schema:
        return present(column, schema[column])
    if column != label and label not in schema:
        # A class that first appears in this batch got none of the earlier batches' votes.
        return pl.when(is_labeled(schema, [label])).then(0.0)
    return pl.lit(None)


def _require_no_change(
    pairs: pl.DataFrame, earlier: dict[str, pl.Expr], answers: Answers, adds: dict[str, pl.DataType]
) -> None:
    for column, before in earlier.items():
        new = _NEW + column
        same = (
            before.is_close(real(new), rel_tol=1e-7)
            if adds[column].is_float()
            else before == pl.col(new)
        )
        changed = pairs.filter(~same).select(*answers.keys, before.alias("__old"), new)
        if changed.height:
            rows = answers.rows.join(changed, on=answers.keys, maintain_order="left")
            raise DataError(
                f"The frame already has another {column!r} for some items (key, old, new): "
                f"{cite(rows, *answers.shown, '__old', new)}. Pass `overwrite=True` if the new "
                "labels are corrections. If they are further votes, attach all the files in one "
                "call, as {annotator: file}."
            )
