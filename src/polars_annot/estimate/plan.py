"""How many labels a margin needs, judged from a pilot."""

import math
from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from polars_annot.core.arguments import number
from polars_annot.core.arrays import Floats, np
from polars_annot.core.bridge import Frame
from polars_annot.core.columns import Column, Columns, Table, reduce
from polars_annot.core.record import PI
from polars_annot.core.vectors import INFLUENCE, fields_of
from polars_annot.estimate.coefficients import linear_coefficients
from polars_annot.estimate.domain import Domain
from polars_annot.estimate.grouping import divide
from polars_annot.estimate.interval import margins, sides
from polars_annot.estimate.linear import Linear
from polars_annot.estimate.mean import means
from polars_annot.estimate.request import Options, Request, label_columns
from polars_annot.estimate.result import estimate, tabulate, with_terms
from polars_annot.estimate.sample import Sample
from polars_annot.estimate.shape import Shape
from polars_annot.estimate.values import Values

# The margin is worked out at sizes this far apart in their logarithm, and interpolated.
_STEP = 0.12


def plan(
    frame: Frame,
    label: Columns,
    *,
    half_width: float,
    proxy: Columns | None = None,
    by: Columns | None = None,
    where: Column | None = None,
    level: float = 0.95,
) -> Frame:
    """From a labelled pilot, the labels at which `estimate_mean` has this margin.

    For a sample drawn from `Panel.influence`, the margin is that of each coefficient.
    The design in use is scaled up, as `top_up` does it, and the pilot's residuals stand for the
    rows to come. The plan is as uncertain as the pilot's variance: after a small pilot, top up
    part of the way and plan again. What a spread draw gains can grow with the sample, which the
    plan does not foresee, so for a panel it may ask for more labels than are needed.

    Args:
        frame: A drawn sample with its labels, and all its unselected rows.
        label, proxy, by, where, level: As for `estimate_mean`.
        half_width: Half the width of the interval that you want.

    Returns:
        A row for each group, label and term, with `n_labeled`, the present `half_width`,
        `n_needed` in all, `n_more` to pass to `top_up`, and `n_needed_without_proxy`. They count
        the whole sample, in clusters for a cluster design, so take the largest over the rows.

    Examples:
        >>> df = pl.DataFrame({"id": range(100_000)}).with_columns(y=pl.col("id") % 2)
        >>> pilot = df.annot.design_uniform(200).annot.draw("id", seed=1)
        >>> round(pilot.annot.plan("y", half_width=0.03)["n_needed"][0], -2)
        1100
    """
    table = Table(frame)
    wanted = number("half_width", half_width)
    options: Options = {"proxy": proxy, "by": by, "where": where, "level": level}
    request = Request.of(table, "plan", label_columns(table, "label", label), options)

    vector = table.schema.get(INFLUENCE)
    terms = fields_of(INFLUENCE, vector) if isinstance(vector, pl.Struct) else None

    def target(sample: Sample, values: Values) -> Linear:
        linear = (
            linear_coefficients(sample, values, terms)[0]
            if terms
            else means(Domain.of(sample), values)
        )
        return linear.oriented()

    def compute(sample: Sample) -> pl.DataFrame:
        values = Values.of(sample, request.labels)
        linear = target(sample, values)
        alone = needed = _units_needed(linear, wanted)
        if request.proxy:
            bare = replace(sample, request=replace(request, proxy=[]))
            alone = _units_needed(target(bare, values), wanted)
        found, drawn = margins(linear), len(linear.cells.units.chance)
        numbers = {
            "n_labeled": np.full(needed.shape, drawn),
            "half_width": (found.below + found.above) / 2,
            "n_needed": needed,
            "n_more": needed - drawn,
            "n_needed_without_proxy": alone,
        }
        return tabulate(sample.groups, with_terms(values.names, list(terms or ["mean"])), numbers)

    columns: dict[str, pl.DataType] = {"term": pl.String(), "n_labeled": pl.Int64()}
    columns["half_width"] = pl.Float64()
    columns |= dict.fromkeys(["n_needed", "n_more", "n_needed_without_proxy"], pl.Int64())
    return estimate(table, request, compute, reads=[INFLUENCE] if terms else [], columns=columns)


def _units_needed(linear: Linear, wanted: float) -> Floats:
    """The size at which the margin falls to `wanted`; NaN where the pilot shows no variance."""
    sample = linear.cells.units.sample
    pi = np.maximum(1 - linear.cells.units.chance, 1e-12)
    most = 1 / pi.min(initial=1.0)
    factors = np.geomspace(1, most, math.ceil(math.log(most) / _STEP) + 1)
    needed = before = np.full(linear.estimate.shape, np.nan)
    shapes = _shapes(linear, pi, factors)
    for factor, size, shape in zip(factors, _sizes(sample, pi, factors), shapes, strict=True):
        width = np.add(*sides(shape, sample.request.level)) / 2
        # Fewer rows lie beyond a larger sample's range, and none beyond a census.
        width = np.minimum(width + linear.doubt / math.sqrt(factor) * (factor < most), 1e300)
        if factor == 1:
            needed, smaller = np.where(width <= wanted, size, needed), size
        between = smaller + (size - smaller) * divide(before - wanted, before - width)
        needed = np.where(np.isnan(needed) & (width <= wanted), np.ceil(between), needed)
        before, smaller = width, size
    return needed


def _shapes(linear: Linear, pi: Floats, factors: Floats) -> Iterator[Shape]:
    """The error's shape when the units' probabilities are multiplied by each factor.

    The variance and the skew shrink with the units that hold the pilot's residuals. The unseen
    jump shrinks with the heaviest units, which are the last to become certain.
    """
    cells, shape, pi = linear.cells, Shape.of(linear), pi[linear.cells.unit]
    span = cells.collapse(linear.to_high - linear.to_low)
    miss = np.hypot(cells.collapse(linear.miss), 1e-6 * span)

    def moments(size: Floats, factor: float) -> tuple[Floats, Floats]:
        """The variance of terms of this size, and the size of those that make it up."""
        # Each unit of the pilot stands for `growth` units, each lighter by that factor.
        later = np.minimum(pi * factor, 1)
        growth = later / pi
        squares = size**2 * (1 - later) / growth
        variance = cells.by.sum(squares)
        return variance, divide(cells.by.sum(squares * size * (1 - later / 2) / growth), variance)

    (variance_now, skew_now), (_, jump_now) = moments(miss, 1), moments(span, 1)
    for factor in factors:
        variance, skew = moments(miss, factor)
        jump = divide(moments(span, factor)[1], jump_now)
        yield replace(
            shape,
            variance=shape.variance * divide(variance, variance_now),
            freedom=shape.freedom * factor,
            hidden=shape.hidden ** (1 / factor),
            skew=shape.skew * divide(skew, skew_now),
            jump_down=shape.jump_down * jump,
            jump_up=shape.jump_up * jump,
        )


def _sizes(sample: Sample, pi: Floats, factors: Floats) -> Floats:
    """The units that the design draws when its probabilities are multiplied by each factor."""
    record = sample.request.record
    if record.draw == "survey" or record.two_phase:
        return np.array([(np.minimum(pi * factor, 1) / pi).sum() for factor in factors])
    units = sample.frame.unique(record.unit) if record.cluster else sample.frame
    # One bin for the units that each factor is the first to make certain.
    chance = pl.col(PI).filter(pl.col(PI) > 0)
    step = math.log(factors[-1]) / max(len(factors) - 1, 1) or 1.0
    first = (-chance.log() / step).ceil().clip(0, len(factors)).cast(pl.Int64)
    bins = reduce(units.select(chance=chance, first=first), ["first"], pl.len(), pl.sum("chance"))
    certain = bins["first"].to_numpy() <= np.arange(len(factors))[:, None]
    expected = certain @ bins["len"].to_numpy() + factors * (~certain @ bins["chance"].to_numpy())
    sizes: Floats = np.round(
        expected
        + (len(pi) - expected[0])
        * (expected[-1] - expected)
        / max(expected[-1] - expected[0], 1e-9),
        6,
    )
    return sizes
