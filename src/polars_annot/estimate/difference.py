"""Differences of means: between two columns, or between groups."""

from dataclasses import replace
from typing import Unpack

import polars as pl

from polars_annot.core.arrays import np
from polars_annot.core.bridge import Frame
from polars_annot.core.columns import Column, Columns, Table
from polars_annot.core.errors import ArgumentError, DataError
from polars_annot.estimate.cells import Cells
from polars_annot.estimate.domain import Domain
from polars_annot.estimate.grouping import Grouping
from polars_annot.estimate.interval import margins
from polars_annot.estimate.linear import BY_ENTRY, SIZES, Linear
from polars_annot.estimate.mean import means
from polars_annot.estimate.request import Options, Request, label_columns
from polars_annot.estimate.result import estimate, figures, tabulate
from polars_annot.estimate.sample import Sample
from polars_annot.estimate.values import Values

_MOST_ENTRIES = 20_000_000


def estimate_difference(
    frame: Frame,
    label: Columns,
    other: Column | None = None,
    *,
    between: Column | None = None,
    **options: Unpack[Options],
) -> Frame:
    """Estimate the mean of `label` less that of `other`, or its differences between groups.

    The standard error has the covariance of the two means: through the rows for two columns,
    and through shared clusters and strata for two groups. `term` reads "a - b". Each interval
    holds on its own, with no allowance for comparing many pairs.

    Args:
        frame: A drawn sample with its labels, and all its unselected rows.
        label: A Boolean, numeric or categorical column.
        other: A second label on the same rows.
        between: Compare each pair of this column's values, within each group of `by`.
        **options: See `Options`.

    Examples:
        >>> df = pl.DataFrame({"model": ["a", "b"] * 50, "ok": [True, False] * 50})
        >>> sample = df.annot.design_stratified(20, "model").annot.draw(seed=1)
        >>> gaps = sample.annot.estimate_difference("ok", between="model")
        >>> gaps.select("term", "estimate").row(0)
        ('a - b', 1.0)
    """
    table = Table(frame)
    if (other is None) == (between is None):
        raise ArgumentError("Pass either `other`, a second label, or `between`, a group column.")
    if other is not None:
        pair = [table.name("label", label), table.name("other", other)]  # type: ignore[arg-type]
        if len(label_columns(table, "label", pair)) < 2:
            raise ArgumentError(f"`label` and `other` are both {pair[0]!r}.")
        return estimate(table, Request.of(table, "estimate_difference", pair, options), _paired)

    assert between is not None
    side = table.name("between", between)
    request = Request.of(
        table, "estimate_difference", label_columns(table, "label", label), options
    )
    if side in request.by:
        raise ArgumentError(f"{side!r} is in both `by` and `between`. Leave it out of `by`.")
    keys = {name: table.schema[name] for name in request.by}
    return estimate(table, _also_by(request, side), _between, keys=keys)


def _also_by(request: Request, side: str) -> Request:
    return replace(request, by=[*request.by, side])


def _paired(sample: Sample) -> pl.DataFrame:
    labels = sample.request.labels
    values = Values.of(sample, labels)
    both, half = means(Domain.of(sample), values), len(values.matrix) // 2
    first, second = np.arange(half), np.arange(half, 2 * half)
    gap = both.take(first).plus_another(both.take(second).times(-1.0))
    low, high = values.mean_limits()
    limits = low[first] - high[second], high[first] - low[second]
    names = values.names.head(half).with_columns(term=pl.lit(" - ".join(labels)))
    return tabulate(sample.groups, names, figures(gap, limits, clip=sample.request.tune))


def _between(sample: Sample) -> pl.DataFrame:
    *by, side = sample.request.by
    values = Values.of(sample, sample.request.labels)
    each = means(Domain.of(sample), values)
    pairs = _pairs(sample, by, side)
    first, second = pairs["__first"].to_numpy(), pairs["__second"].to_numpy()
    counts = each.cells.groups.counts

    # Each group's entries enter every pair that the group is part of.
    members = np.concatenate([first, second])
    lengths = counts[members]
    starts = (np.cumsum(counts) - counts)[members] - (np.cumsum(lengths) - lengths)
    ordered = np.argsort(each.cells.groups.codes, kind="stable")
    entry = ordered[np.repeat(starts, lengths) + np.arange(lengths.sum())]
    place = np.repeat(np.arange(len(members)), lengths)
    sign = np.where(place < len(first), 1.0, -1.0)
    cells = Cells(each.cells.units, each.cells.row[entry], Grouping(place % len(first), len(first)))
    parts = {
        name: getattr(each, name)[:, entry] * (1 if name in SIZES else sign) for name in BY_ENTRY
    }
    for name in set(SIZES) - set(BY_ENTRY):
        parts[name] = getattr(each, name)[:, first] + getattr(each, name)[:, second]
    shown = np.where(counts > 0, each.estimate, np.nan)
    gap = Linear(
        cells,
        shown[:, first] - shown[:, second],
        leverage=None if each.leverage is None else each.leverage[:, entry],
        **parts,
    )

    # A side whose own variance is unknown leaves that of the difference unknown.
    blind = np.isnan(margins(each).variance)
    found = margins(gap).unless(blind[:, first] | blind[:, second])
    low, high = values.mean_limits()
    numbers = figures(gap, (low - high, high - low), found, clip=sample.request.tune)
    return tabulate(pairs.select(*by, "term"), values.names, numbers)


def _pairs(sample: Sample, by: list[str], side: str) -> pl.DataFrame:
    """Each pair of groups that agree on `by`, in sorted order."""
    block = Grouping.of(sample.groups, by)
    labelled = np.bincount(sample.group[sample.group >= 0], minlength=sample.n_groups)
    if ((labelled + 1) * (block.counts[block.codes] - 1)).sum() > _MOST_ENTRIES:
        raise DataError(
            f"`between` {side!r} has up to {block.counts.max():,} values: labels times other "
            f"groups passes the limit of {_MOST_ENTRIES:,}. Pick the groups with `where`."
        )
    name = pl.col(side).cast(pl.String).fill_null("null")
    groups = sample.groups.with_columns(
        __block=block.codes, __first=pl.int_range(pl.len()), __name=name
    )
    others = groups.select("__block", __second="__first", __other="__name")
    pairs = groups.join(others, on="__block").filter(pl.col("__first") < pl.col("__second"))
    if pairs.is_empty():
        raise DataError(f"`between` {side!r} has no two values to compare. Check `by` and `where`.")
    return pairs.sort("__first", "__second").with_columns(
        term=pl.format("{} - {}", "__name", "__other")
    )
