"""The check that answers belong to a frame's rows."""

from collections.abc import Sequence

import polars as pl

from polars_annot.core.errors import DataError
from polars_annot.core.lookup import matched
from polars_annot.core.record import SEAL, SELECTED
from polars_annot.core.seal import with_row_key
from polars_annot.labels.answers import WITNESS, Answers
from polars_annot.labels.parts import SOURCE, cite

_OWN = "__own_text"


def columns_read(answers: Answers) -> list[str]:
    """The frame's columns that `with_keys` and `matching_rows` look at."""
    if answers.record is None:
        return answers.keys
    return [*(answers.record.id or [SEAL]), SELECTED, *filter(None, [answers.witness])]


def with_keys(plan: pl.LazyFrame, answers: Answers) -> pl.LazyFrame:
    """The frame with the columns `answers.keys`."""
    return plan if answers.record is None else with_row_key(plan, answers.record)


def matching_rows(
    plan: pl.LazyFrame, answers: Answers, columns: Sequence[str] = (), *, strict: bool = True
) -> pl.DataFrame:
    """The keys and `columns` of the frame's rows that have an answer, from one pass.

    With `strict`, an answer without a row is an error.
    """
    keys, rows = answers.keys, answers.rows
    plan = with_keys(plan if answers.record is None else plan.filter(SELECTED), answers)
    own = [pl.col(answers.witness).cast(pl.String).alias(_OWN)] if answers.witness else []
    plan, answered = plan.select(*keys, *columns, *own), rows.select(keys).unique()
    found = matched(plan, answered, keys).collect().unique()
    if strict and (unknown := rows.join(found, on=keys, how="anti", maintain_order="left")).height:
        cause = (
            "are not selected rows of this sample: {}. The sheet comes from another draw or a "
            "later wave, or its keys were edited, or the sample has lost rows"
            if answers.record
            else "are not in the frame: {}. Correct the keys (spreadsheets change long and "
            "zero-led ids)"
        )
        raise DataError(
            f"The keys of {unknown.height:,} label(s) {cause.format(cite(unknown, *answers.shown))}"
            ". To leave these labels out, pass `unknown='drop'`."
        )
    if answers.witness:
        for pairs in rows.join(found, on=keys, maintain_order="left").partition_by(SOURCE):
            _require_same_text(pairs, answers.witness)
    return found


def _require_same_text(pairs: pl.DataFrame, witness: str) -> None:
    """Refuse a sheet that mostly shows other text than the rows which its keys point to.

    Keys cannot tell two frames apart that share their ids and seed. Only ASCII letters and digits
    are compared, and only in cells with a word, since those survive any spreadsheet.
    """
    theirs, ours = (
        pl.col(name).str.normalize("NFKC").str.replace_all("[^A-Za-z0-9]", "").str.to_lowercase()
        for name in (WITNESS, _OWN)
    )
    pairs = pairs.filter(theirs.str.contains("[a-z]{4}") & ours.str.contains("[a-z]{4}"))
    other = pairs.filter(~ours.str.starts_with(theirs))
    if 2 * other.height > pairs.height:
        shown = other.with_columns(pl.col(WITNESS).str.head(40))
        raise DataError(
            f"Column {witness!r} of the sheet differs from the sample's on {other.height:,} of "
            f"{pairs.height:,} rows: {cite(shown, WITNESS, most=3)}. The sheet comes from another "
            "draw with the same seed and ids, or was sorted without its key column. If the text "
            "was changed on purpose, remove or rename that column in the sheet."
        )
