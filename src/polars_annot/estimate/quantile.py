"""Quantiles, by inverting the interval for a share (Woodruff 1952)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Unpack

import polars as pl

from polars_annot.core.arguments import number
from polars_annot.core.arrays import Floats, Ints, np
from polars_annot.core.bridge import Frame
from polars_annot.core.columns import Column, Table
from polars_annot.core.errors import ArgumentError
from polars_annot.estimate.domain import Domain
from polars_annot.estimate.grouping import Grouping
from polars_annot.estimate.guess import Guess
from polars_annot.estimate.interval import margins
from polars_annot.estimate.proxy import predict, shrunk
from polars_annot.estimate.request import Options, Request, one_label
from polars_annot.estimate.result import Figures, estimate, figures, stack, tabulate, with_terms
from polars_annot.estimate.sample import Sample, of_group
from polars_annot.estimate.total import total
from polars_annot.estimate.values import Values

# The distribution's slope is taken over this many standard errors on each side.
_SLOPE_OVER = 1.959963984540054
type Guesser = Callable[[Floats, Floats], Guess | None]


def estimate_quantile(
    frame: Frame, label: Column, q: float | Sequence[float], **options: Unpack[Options]
) -> Frame:
    """Estimate the least label value at or under which a share `q` of all rows lie.

    A proxy corrects the estimated share under that value. Where too few labels lie beyond the
    quantile to bound it, the interval runs to the end of `label_range`, or to infinity.

    Args:
        frame: A drawn sample with its labels, and all its unselected rows.
        label: A numeric column.
        q: One or several shares, between 0 and 1. `term` reads "q0.5".
        **options: See `Options`.

    Examples:
        >>> census = pl.DataFrame({"y": range(1, 11)}).annot.design_uniform(10).annot.draw(seed=1)
        >>> census.annot.estimate_quantile("y", [0.5, 0.75])["estimate"].to_list()
        [5.0, 8.0]
    """
    table = Table(frame)
    shares = sorted(
        {number("q", share, high=1) for share in (q if isinstance(q, Sequence) else [q])}
    )
    if not shares:
        raise ArgumentError("`q` is empty. Pass a share, such as 0.5 for the median.")
    request = Request.of(table, "estimate_quantile", [one_label(table, "label", label)], options)

    def compute(sample: Sample) -> pl.DataFrame:
        values = Values.of(sample, request.labels, ranks=True)
        numbers = _quantiles(sample, values, shares)
        if not sample.known[sample.group >= 0].all():
            whole = replace(sample, known=np.ones_like(sample.known))
            for name, end in (("ci_low", values.least), ("ci_high", values.most)):
                worst = replace(values, matrix=np.where(sample.known, values.matrix, end))
                numbers[name] = _quantiles(whole, worst, shares)[name]
        return tabulate(
            sample.groups, with_terms(values.names, [f"q{share:g}" for share in shares]), numbers
        )

    return estimate(table, request, compute)


@dataclass(frozen=True)
class _Steps:
    """Each group's weighted distribution function. Equal values stand in random order.

    Attributes:
        rows: The sampled rows, by group and then by value.
        height: The group's number, plus its share of the weight up to and with the row.
    """

    rows: Ints
    values: Floats
    groups: Grouping
    height: Floats

    @classmethod
    def of(cls, sample: Sample, values: Floats) -> _Steps:
        rows = np.flatnonzero((sample.group >= 0) & ~np.isnan(values))
        rows = rows[np.lexsort([sample.keys[rows], values[rows], sample.group[rows]])]
        groups, weight = Grouping(sample.group[rows], sample.n_groups), sample.weight[rows]
        shares = weight / groups.spread(groups.sum(weight))
        skipped = np.cumsum(groups.counts == 0)[groups.codes]
        return cls(rows, np.append(values[rows], np.nan), groups, np.cumsum(shares) + skipped)

    def place(self, share: Floats) -> Ints:
        """In each group, the first row at which the share is reached; -1 in an empty group."""
        end = np.cumsum(self.groups.counts)
        wanted = np.arange(self.groups.size) + np.clip(np.nan_to_num(share), 0, 1) - 1e-9
        found = np.clip(np.searchsorted(self.height, wanted), end - self.groups.counts, end - 1)
        return np.where(self.groups.counts > 0, found, -1)

    def at(self, share: Floats) -> Floats:
        return self.values[self.place(share)]


def _quantiles(sample: Sample, values: Values, shares: list[float]) -> Figures:
    domain, steps = Domain.of(sample), _Steps.of(sample, values.matrix[0])
    guess = _guess(sample, values)
    with np.errstate(invalid="ignore"):  # a worst case may be infinite
        return stack([_quantile(domain, values, steps, guess, share) for share in shares])


def _quantile(domain: Domain, values: Values, steps: _Steps, guess: Guesser, q: float) -> Figures:
    sample, groups = domain.sample, steps.groups
    place = steps.place(np.full(groups.size, q))
    under = np.full(sample.rows.height, np.nan)
    under[steps.rows] = np.arange(len(steps.rows)) <= place[groups.codes]
    indicator = Values.indicators(under[None], values.names)
    share = total(domain, indicator, guess(under, steps.values[place]), centre=True, mean=True)
    seen = groups.mean(under[steps.rows], sample.weight[steps.rows])
    found, centre = margins(share), q - (share.estimate[0] - seen)

    below, above = found.below[0], found.above[0]
    uncertain, least, most = below + above > 0, values.least[0], values.most[0]
    first = np.append(steps.height, 0.0)[steps.place(np.zeros(groups.size))] - np.arange(
        groups.size
    )
    # Too few labels under the quantile, or over it, to put a bound there.
    low = np.where(
        uncertain & (centre - below < np.minimum(first, q / 2) / 4), least, steps.at(centre - below)
    )
    high = np.where(
        uncertain & ((centre + above >= 1) | (seen > 1 - 1e-9)), most, steps.at(centre + above)
    )
    value = steps.at(centre)
    # Among equal labels both ends may fall on one value; half a step takes in no other.
    tied = uncertain & (low == high)
    low, high = (
        np.clip(end + side * tied * values.gap[0], least, most)
        for end, side in ((low, -1), (high, 1))
    )

    reach = _SLOPE_OVER * np.sqrt(found.variance[0])
    span = steps.at(centre + reach) - steps.at(centre - reach)
    se = np.where(np.isnan(reach), np.nan, span / (2 * _SLOPE_OVER))
    empty = np.isnan(value)
    bias = np.maximum(
        steps.at(centre + share.bias[0]) - value, value - steps.at(centre - share.bias[0])
    )
    own = {"estimate": value, "se": se, "ci_low": low, "ci_high": high, "bias_bound": bias}
    return figures(share, found=found) | {
        name: np.where(empty, np.nan, part)[None] for name, part in own.items()
    }


def _guess(sample: Sample, values: Values) -> Guesser:
    """From who is under each group's threshold, and the thresholds, to a prediction of that.

    The proxies predict each label's rank among all labels, which no outlier sways. The chance
    of being under a threshold is a ramp around its rank, as wide as the prediction's errors.
    """
    if not sample.request.proxy:
        return lambda under, threshold: None
    order = np.sort(values.matrix[0, sample.known])

    def rank(of: Floats) -> Floats:
        twice = np.searchsorted(order, of) + np.searchsorted(order, of, side="right")
        return np.where(np.isnan(of), np.nan, twice / max(2 * len(order), 1))

    ranks = Values.indicators(rank(values.matrix), values.names)
    found = predict(sample, ranks if sample.request.tune else values, by_group=False)

    def guess(under: Floats, threshold: Floats) -> Guess | None:
        if found is None:
            return None
        if not sample.request.tune:
            below = found.expressions[0] <= of_group(np.nan_to_num(threshold))
            return Guess.fixed(sample, [below.cast(pl.Float64)])
        width = 3 * np.nanstd(ranks.matrix - found.unseen) + 1e-3
        middle = np.nan_to_num(rank(threshold))
        own = middle[None, np.maximum(sample.group, 0)]
        gap = found.plus(Guess([-of_group(middle)], -own, -own))
        ones = np.ones((1, 1))
        halves = replace(ranks, low=-ones / 2, high=ones / 2)
        return shrunk(sample, under, gap.scaled(0 * ones, -width * ones).within(halves))

    return guess
