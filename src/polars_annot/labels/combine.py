"""Several annotators' votes as one label an item."""

import polars as pl

from polars_annot.core.columns import is_number, real
from polars_annot.core.engine import plan_of
from polars_annot.core.errors import ArgumentError, DataError
from polars_annot.core.random import KEY, with_key
from polars_annot.core.vectors import MOST_TERMS, indicator
from polars_annot.labels.answers import ANNOTATOR, Answers
from polars_annot.labels.held import soft_name
from polars_annot.labels.parts import cite
from polars_annot.labels.values import respelled

_VOTES = "__votes"


def combined(answers: Answers, label: str, rule: str, ties: str, held: list[str]) -> pl.DataFrame:
    """The keys and the label's columns, one row an item. `held` are its soft columns so far."""
    votes = answers.votes(label, anonymous=rule != "auto")
    dtype = votes.schema[label]
    if (rule == "auto" and ANNOTATOR not in votes.columns) or dtype == pl.Null:
        return votes.select(*answers.keys, *([] if rule == "soft" else [label]))
    if rule == "auto":
        rule = "mean" if dtype.is_numeric() else "majority"
    if rule == "soft":
        return _shares(votes, answers.keys, label, held)
    if rule == "majority":
        return _majority(votes, answers, label, ties)
    if not is_number(dtype):
        raise ArgumentError(
            f"Label {label!r} has classes, which have no mean. Use combine='majority' or 'soft'."
        )
    # Sorted, so that the last bits do not hang on the order of the files.
    return votes.group_by(answers.keys).agg(real(label).sort().mean())


def _majority(votes: pl.DataFrame, answers: Answers, label: str, ties: str) -> pl.DataFrame:
    keys = answers.keys
    counted = votes.with_columns(pl.len().over(*keys, label).alias(_VOTES))
    leading = counted.filter(pl.col(_VOTES) == pl.col(_VOTES).max().over(keys))
    leading = leading.unique([*keys, label], keep="first", maintain_order=True)
    tied = pl.len().over(keys) > 1
    if ties == "raise" and (even := leading.filter(tied)).height:
        raise DataError(
            f"The votes on {label!r} are tied: "
            f"{cite(even.sort(keys), *answers.shown, label, most=6)}. Add a vote, or pass "
            "ties='random' or 'blank'."
        )
    if ties == "blank":
        leading = leading.filter(~tied)
    lots = with_key(plan_of(leading), [*keys, label], 0, "tie")
    return lots.group_by(keys).agg(pl.col(label).sort_by(KEY).first()).collect()


def _shares(votes: pl.DataFrame, keys: list[str], label: str, held: list[str]) -> pl.DataFrame:
    dtype = votes.schema[label]
    if dtype == pl.Boolean:
        levels = ["false", "true"]
    elif isinstance(dtype, pl.Enum):
        levels = dtype.categories.to_list()
    else:
        levels = votes[label].unique().sort().cast(pl.String).to_list()
    # 2 and 2.0 are one class, whichever of them a batch has.
    titles = [level.removesuffix(".0") for level in levels] if dtype.is_float() else levels
    if len(levels) > MOST_TERMS:
        raise DataError(
            f"Label {label!r} has {len(levels):,} distinct values, too many for a column each. "
            "Use combine='mean' or 'majority'."
        )
    names = respelled(
        pl.Series([soft_name(label, level) for level in titles], dtype=pl.String), pl.Series(held)
    )
    shares = {name: pl.lit(0.0) for name in held}
    shares |= {n: indicator(label, level).mean() for n, level in zip(names, levels, strict=True)}
    return votes.group_by(keys).agg(**shares)
