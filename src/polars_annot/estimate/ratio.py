"""The ratio of two totals."""

from typing import Unpack

import polars as pl

from polars_annot.core.arrays import np
from polars_annot.core.bridge import Frame
from polars_annot.core.columns import Column, Table
from polars_annot.core.errors import ArgumentError
from polars_annot.estimate.domain import Domain
from polars_annot.estimate.fieller import margins_of_amounts, ratio_margins
from polars_annot.estimate.mean import means, totals
from polars_annot.estimate.request import Options, Request, one_label
from polars_annot.estimate.result import Limits, estimate, figures, tabulate
from polars_annot.estimate.sample import Sample
from polars_annot.estimate.values import Values


def estimate_ratio(
    frame: Frame, numerator: Column, denominator: Column, **options: Unpack[Options]
) -> Frame:
    """Estimate `sum(numerator) / sum(denominator)`, such as errors a claim.

    The standard error is by linearisation and the interval is Fieller's, which is unbounded
    when the denominator's total may be zero.

    Args:
        frame: A drawn sample with its labels, and all its unselected rows.
        numerator, denominator: Numeric or Boolean; read on the selected rows only.
        **options: See `Options`. With `tune=False`, `proxy` is one column for each.

    Examples:
        >>> df = pl.DataFrame({"claims": range(1, 101)}).with_columns(errors=pl.col("claims") / 4)
        >>> sample = df.annot.design_uniform(20).annot.draw(seed=1)
        >>> sample.annot.estimate_ratio("errors", "claims")["estimate"][0]
        0.25
    """
    table = Table(frame)
    labels = [
        one_label(table, "numerator", numerator),
        one_label(table, "denominator", denominator),
    ]
    if labels[0] == labels[1]:
        raise ArgumentError(f"`numerator` and `denominator` are both {labels[0]!r}.")
    request = Request.of(table, "estimate_ratio", labels, options)

    def compute(sample: Sample) -> pl.DataFrame:
        values = Values.of(sample, labels)
        # A large cluster that is missed takes alike from both totals, which their means know.
        clustered = bool(request.record.cluster)
        both = (means if clustered else totals)(Domain.of(sample), values)
        top, bottom = both.take([0]), both.take([1])
        ratio = top.over(bottom, same_label=False)
        if clustered or values.least[1] < 0:
            found = ratio_margins(ratio, top, bottom, same_label=False)
        else:
            found = margins_of_amounts(ratio, top, bottom)
        names = pl.DataFrame({"label": [" / ".join(labels)], "term": ["ratio"]})
        return tabulate(
            sample.groups, names, figures(ratio, _limits(values), found, unbounded=True)
        )

    return estimate(table, request, compute)


def _limits(values: Values) -> Limits:
    """Parts of a whole give a ratio in [0, 1], and sizes one that is not negative."""
    if (values.least < 0).any():
        return -np.inf, np.inf
    top, bottom = values.matrix
    inside = np.count_nonzero(top > 0) >= 10 and not (top > bottom).any()
    return 0.0, 1.0 if inside else np.inf
