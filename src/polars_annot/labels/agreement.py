"""The `agreement` verb."""

from collections.abc import Sequence
from typing import Literal

import polars as pl

from polars_annot.core.arguments import one_of
from polars_annot.core.bridge import Frame, run
from polars_annot.core.columns import Table, is_number
from polars_annot.core.errors import ArgumentError, DataError
from polars_annot.labels.answers import ANNOTATOR, Answers, Reading, Sources, read_answers
from polars_annot.labels.choices import Choices, by_label, label_names
from polars_annot.labels.match import columns_read, matching_rows

_RESULT = {
    "label": pl.String(),
    "metric": pl.String(),
    "n_items": pl.Int64(),
    "n_votes": pl.Int64(),
    "n_annotators": pl.Int64(),
    "agreement": pl.Float64(),
    "alpha": pl.Float64(),
}
_VALUE, _COUNT = pl.col("value"), pl.col("count")


def agreement(
    frame: Frame,
    label: str | Sequence[str],
    *,
    labels: Sources | None = None,
    on: str | Sequence[str] | None = None,
    annotator: str | None = None,
    metric: Literal["auto", "nominal", "ordinal", "interval", "ratio"] = "auto",
    choices: Choices | None = None,
    unknown: Literal["raise", "drop"] = "raise",
    decimal_comma: bool | None = None,
    encoding: str = "utf-8",
) -> Frame:
    """Measure how far annotators agree, on the items that have two votes or more.

    Krippendorff's alpha is `1 - observed / expected` disagreement: 1 for full agreement, 0 for
    chance. Both figures describe the items that were voted on, without the design's weights.

    Args:
        frame: The sample that `labels` belong to. Without `labels`, the votes themselves, one row
            for each item and annotator.
        label: The columns that hold the votes.
        labels: Frames or files, as for `attach`.
        on: The columns that identify an item, as for `attach`.
        annotator: The column that says who voted. Without any, each row is another's vote.
        metric: The distance between two labels. "auto" is "interval" for numbers and "nominal"
            for the rest. "ordinal" takes numbers, an Enum, or classes in the order of `choices`.
        choices: As for `attach`, like `unknown`, `decimal_comma` and `encoding`.

    Returns:
        One row a label: `label`, `metric`, `n_items`, `n_votes`, `n_annotators`, `agreement`
        (the share of an item's pairs of votes that are equal, averaged over items) and `alpha`,
        which is null if all votes are the same.

    Examples:
        >>> votes = pl.DataFrame({"item": [1, 1, 2, 2, 3, 3], "spam": list("aabbab")})
        >>> result = votes.annot.agreement("spam", on="item")
        >>> result.select(pl.col("agreement", "alpha").round(3)).row(0)
        (0.667, 0.444)
    """
    table, names = Table(frame), label_names(label)
    one_of("metric", metric, ["auto", "nominal", "ordinal", "interval", "ratio"])
    strict = one_of("unknown", unknown, ["raise", "drop"]) == "raise"
    keys = [] if on is None else table.names("on", label_names(on, "on"))
    how = Reading(names, keys, annotator, by_label(choices, names), decimal_comma, encoding)

    def summary(answers: Answers) -> pl.DataFrame:
        rows = [_figures(answers, name, metric) for name in names]
        return pl.DataFrame(rows, schema=_RESULT, orient="row")

    if labels is None:
        if not keys:
            raise ArgumentError(
                "`agreement` needs `labels`, the annotators' files, or else `on`, the columns "
                "that identify an item in a frame of votes."
            )
        table.names("label", names)
        own = lambda plan: summary(read_answers(plan, table.schema, how, "agreement"))  # noqa: E731
        return run(frame, "agreement", own, reads=table.schema, gives=_RESULT, hold=False)

    # What the frame holds under the label's name is a mean or a majority, and no guide to votes.
    schema = pl.Schema({name: dtype for name, dtype in table.schema.items() if name not in names})
    answers = read_answers(labels, schema, how, "agreement")

    def step(plan: pl.LazyFrame) -> pl.DataFrame:
        return summary(answers.among(matching_rows(plan, answers, strict=strict)))

    return run(frame, "agreement", step, reads=columns_read(answers), gives=_RESULT, hold=False)


def _figures(answers: Answers, label: str, metric: str) -> tuple[object, ...]:
    votes = answers.votes(label, anonymous=True).filter(pl.len().over(answers.keys) > 1)
    if votes.is_empty():
        raise DataError(
            f"No item has two votes on {label!r}. Pass every annotator's answers, from before "
            "`attach` combined them."
        )
    if metric == "auto":
        metric = "interval" if votes.schema[label].is_numeric() else "nominal"
    counts = votes.select(item=pl.struct(answers.keys), value=_scale(votes[label], metric))
    counts = counts.group_by("item", "value").agg(count=pl.len().cast(pl.Float64))
    pooled = counts.group_by("value").agg(_COUNT.sum()).with_columns(item=0)

    size, unequal = pl.col("size"), pl.col("distance")
    observed = _distances(counts, metric).select((unequal / (size - 1)).sum()).item()
    expected = _distances(pooled, metric).select(unequal / (size - 1)).item()
    items = _distances(counts, "nominal")
    raw = items.select(1 - (unequal / (size * (size - 1))).mean()).item()
    alpha = 1 - observed / expected if pooled.height > 1 else None
    n_annotators = votes[ANNOTATOR].n_unique() if ANNOTATOR in votes.columns else None
    return label, metric, items.height, votes.height, n_annotators, raw, alpha


def _scale(values: pl.Series, metric: str) -> pl.Series:
    """The votes on the scale where `metric` measures distance."""
    if metric == "nominal":
        return values
    if metric == "ordinal" and (is_number(values.dtype) or isinstance(values.dtype, pl.Enum)):
        # Krippendorff's ordinal distance is the squared difference of mid-ranks.
        return values.to_physical().cast(pl.Float64).rank("average")
    if not is_number(values.dtype):
        raise ArgumentError(
            f"metric={metric!r} needs ordered labels, and {values.name!r} has classes. Use "
            "'nominal', or 'ordinal' with `choices` in their order."
        )
    values = values.cast(pl.Float64)
    if not values.is_finite().all() or (metric == "ratio" and (values < 0).any()):
        raise DataError(
            f"Label {values.name!r} has values from {values.min()!r} to {values.max()!r}. They "
            "must be finite, and for metric='ratio' not negative."
        )
    return values


def _distances(counts: pl.DataFrame, metric: str) -> pl.DataFrame:
    """Each item's number of votes, and the sum of distances over its ordered pairs of votes."""
    size = _COUNT.sum()
    if metric == "ratio":
        other, weight = pl.col("value_right"), _COUNT * pl.col("count_right")
        distance = (((_VALUE - other) / (_VALUE + other)) ** 2).fill_nan(0.0)
        pairs = counts.lazy().join(counts.lazy(), on="item").group_by("item")
        return pairs.agg(size=weight.sum().sqrt(), distance=(weight * distance).sum()).collect()
    if metric == "nominal":
        distance = size**2 - (_COUNT**2).sum()
    else:
        distance = 2 * size * (_COUNT * (_VALUE - (_COUNT * _VALUE).sum() / size) ** 2).sum()
    return counts.group_by("item").agg(size=size, distance=distance)
