"""Means and totals."""

from dataclasses import replace
from typing import Unpack

import polars as pl

from polars_annot.core.arrays import Floats, np
from polars_annot.core.bridge import Frame
from polars_annot.core.columns import Columns, Table
from polars_annot.estimate.domain import Domain
from polars_annot.estimate.grouping import divide
from polars_annot.estimate.linear import Linear
from polars_annot.estimate.proxy import predict
from polars_annot.estimate.request import Options, Request, label_columns
from polars_annot.estimate.result import estimate, figures, tabulate, with_terms
from polars_annot.estimate.sample import Sample
from polars_annot.estimate.total import total, total_limits
from polars_annot.estimate.values import Values


def estimate_mean(frame: Frame, label: Columns, **options: Unpack[Options]) -> Frame:
    """Estimate the mean of a label over all rows, or each class's share.

    The estimate is the frame's mean of the prediction m plus the weighted mean of `a - m` on the
    sample (Sarndal, Swensson and Wretman 1992; Angelopoulos et al. 2023). A poor proxy costs
    precision, not validity.

    Args:
        frame: A drawn sample with its labels, and all its unselected rows.
        label: A Boolean, numeric or categorical column, or several (soft labels).
        **options: See `Options`.

    Examples:
        >>> df = pl.DataFrame({"id": range(1000)}).with_columns(bad=pl.col("id") % 4 == 0)
        >>> sample = df.annot.design_uniform(200).annot.draw("id", seed=1)
        >>> low, high = sample.annot.estimate_mean("bad").select("ci_low", "ci_high").row(0)
        >>> low < 0.25 < high
        True
    """
    table = Table(frame)
    request = Request.of(table, "estimate_mean", label_columns(table, "label", label), options)

    def compute(sample: Sample) -> pl.DataFrame:
        values, domain = Values.of(sample, request.labels), Domain.of(sample)
        low, high = values.mean_limits()
        if domain.mass is not None:
            low, high = (end / domain.mass for end in total_limits(domain, values))
        numbers = figures(means(domain, values), (low, high), clip=request.tune)
        return tabulate(sample.groups, with_terms(values.names, ["mean"]), numbers)

    return estimate(table, request, compute)


def estimate_total(frame: Frame, label: Columns, **options: Unpack[Options]) -> Frame:
    """Estimate the sum of a label over all rows, or each class's count.

    Without a proxy this is `sum(a / pi)`, which is exactly unbiased (Horvitz and Thompson 1952).

    Args:
        frame: A drawn sample with its labels, and all its unselected rows.
        label: A Boolean, numeric or categorical column, or several (soft labels).
        **options: See `Options`.

    Examples:
        >>> sample = pl.DataFrame({"y": [2.0] * 10}).annot.design_uniform(5).annot.draw(seed=1)
        >>> sample.annot.estimate_total("y")["estimate"][0]
        20.0
    """
    table = Table(frame)
    request = Request.of(table, "estimate_total", label_columns(table, "label", label), options)

    def compute(sample: Sample) -> pl.DataFrame:
        values, domain = Values.of(sample, request.labels), Domain.of(sample)
        clip = bool(request.proxy) and request.tune
        numbers = figures(totals(domain, values), total_limits(domain, values), clip=clip)
        return tabulate(sample.groups, with_terms(values.names, ["total"]), numbers)

    return estimate(table, request, compute)


def means(domain: Domain, values: Values) -> Linear:
    """Each label's mean in each group."""
    sample = domain.sample
    guess = predict(sample, values)
    linear = total(domain, values, guess, centre=sample.request.tune, mean=True)
    return linear if guess is None else _adding_up(linear, values, 1.0)


def totals(domain: Domain, values: Values) -> Linear:
    """Each label's total in each group."""
    sample = domain.sample
    guess = predict(sample, values)
    assisted = guess is not None or not sample.complete or sample.scored < 1
    centre = sample.request.tune and assisted and sample.sizes is not None
    linear = total(domain, values, guess, centre=centre)
    if guess is None or sample.sizes is None:
        return linear
    return _adding_up(linear, values, sample.sizes)


def _adding_up(linear: Linear, values: Values, whole: Floats | float) -> Linear:
    """Each class has a prediction of its own, so the parts of a whole are scaled to add up."""
    if not (values.n_parts and linear.cells.units.sample.request.tune):
        return linear
    parts = np.maximum(linear.estimate, 0).reshape(-1, values.n_parts, linear.estimate.shape[1])
    shares = divide(parts, parts.sum(axis=1, keepdims=True), np.nan)
    return replace(linear, estimate=shares.reshape(linear.estimate.shape) * whole)
