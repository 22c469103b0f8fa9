"""The coefficient on a share that was itself estimated from labels."""

from dataclasses import replace
from typing import Any, Unpack

import polars as pl

from polars_annot.core.arrays import Floats, np
from polars_annot.core.bridge import Frame
from polars_annot.core.columns import Column, Table, real
from polars_annot.core.errors import ArgumentError
from polars_annot.core.guards import check, finite
from polars_annot.core.lookup import lookup
from polars_annot.estimate.cells import Cells
from polars_annot.estimate.domain import Domain
from polars_annot.estimate.exposure import Exposure, entity_column
from polars_annot.estimate.fieller import ratio_margins
from polars_annot.estimate.grouping import divide
from polars_annot.estimate.proxy import predict
from polars_annot.estimate.request import Options, Request, one_label
from polars_annot.estimate.result import estimate, figures, tabulate, with_terms
from polars_annot.estimate.sample import GROUP, Sample
from polars_annot.estimate.total import filled, total
from polars_annot.estimate.values import Values
from polars_annot.panel.influence import project
from polars_annot.panel.panel import Panel
from polars_annot.panel.passes import ENTITY


def estimate_share_effect(
    frame: Frame, label: Column, *, panel: Panel[Any], outcome: Column, **options: Unpack[Options]
) -> Frame:
    """Estimate the coefficient on the units' shares in a regression of `outcome` on them.

    The panel's features are the controls, with residual maker M. Noise u in the estimated shares
    y inflates the denominator of `y'Mz / y'My`, and so shrinks the slope, which is `naive`. The
    estimate takes `E[u'Mu]` out of the denominator; `attenuation` is the factor between the two.
    The interval is Fieller's. If noise could explain all the shares' variation it is unbounded,
    and if it seems to, the estimate is null. `influence(loss="regressor")` gives the design.

    Args:
        frame: A sample drawn from `Panel.influence`, with its labels and all its rows.
        label: A Boolean or numeric column.
        panel: The panel that the sample was drawn from.
        outcome: A column of the panel's `units`.
        **options: See `Options`. With `by` or `where`, a share counts only that group's entities.

    Examples:
        >>> visits = pl.DataFrame({"user": [1, 1, 2, 3], "site": ["a", "b", "a", "b"]})
        >>> users = pl.DataFrame({"user": [1, 2, 3], "spend": [2.0, 1.0, 3.0]})
        >>> panel = visits.annot.panel(unit="user", entity="site", units=users)
        >>> census = panel.influence().annot.design_optimal(2).annot.draw("site", seed=1)
        >>> label = pl.col("site") == "b"
        >>> effect = census.annot.estimate_share_effect(label, panel=panel, outcome="spend")
        >>> round(effect["estimate"][0], 9)
        2.0
    """
    table = Table(frame)
    request = Request.of(
        table, "estimate_share_effect", [one_label(table, "label", label)], options
    )
    entity = entity_column(panel, table.schema, request.verb)
    if panel.units is None or request.cluster:
        raise ArgumentError("`outcome` needs a panel with `units`, and `cluster` does not apply.")
    units = Table(panel.units)
    name = units.name("outcome", outcome, numeric=True)
    with_outcome = replace(panel, units=units.frame)

    def compute(sample: Sample) -> pl.DataFrame:
        exposure, values = Exposure.of(sample, with_outcome), Values.of(sample, request.labels)
        exposure.require_every_entity()
        regression = exposure.regression
        check(regression.units.lazy(), [finite("outcome", name)])
        target = regression.residuals(regression.units.select(real(name)).to_numpy())
        cells = Cells.of(sample)
        guess = predict(sample, values, sample.pi)
        shares, noise = exposure.shares(cells.units, filled(cells, values), guess)
        left = regression.residuals(shares[0])
        product, observed = (target * left).sum(axis=0), (left**2).sum(axis=0)
        squares = observed - noise[0]

        both = total(_gradients(exposure, target, left), values, guess, centre=False)
        top = replace(both.take([0]), estimate=product[None])
        bottom = replace(both.take([1]), estimate=np.where(squares > 0, squares, 0.0)[None])
        slope = divide(product, squares)
        freedom = max(regression.freedom - 1, 1)
        sigma = np.maximum((target**2).sum() - slope * product, 0) / freedom
        top = replace(top, outside=(sigma * squares.clip(0))[None])
        linear = top.over(bottom, same_label=True)
        found = ratio_margins(linear, top, bottom, same_label=True)
        numbers = figures(linear, found=found, unbounded=True)
        numbers["naive"] = divide(product, observed, np.nan)[None]
        numbers["attenuation"] = divide(squares.clip(0), observed, np.nan)[None]
        return tabulate(sample.groups, with_terms(values.names, ["share"]), numbers)

    return estimate(table, request, compute, reads=[entity], more=["naive", "attenuation"])


def _gradients(exposure: Exposure, target: Floats, left: Floats) -> Domain:
    """The totals whose `h` are the slopes of `y'Mz` and `y'My` in an entity's label."""
    sample = exposure.sample
    slopes = project(exposure.panel, exposure.regression, np.hstack([target, 2 * left]))
    own = pl.concat_list(pl.exclude(ENTITY, "column_0"))
    slopes = slopes.select(ENTITY, __top="column_0", __bottoms=own)

    def joined(rows: pl.LazyFrame) -> pl.LazyFrame:
        return lookup(rows.with_columns(exposure.entity), slopes, [ENTITY])

    wider = replace(sample, frame=joined(sample.frame), rows=joined(sample.rows.lazy()).collect())
    terms = {"share": pl.col("__top"), "its square": pl.col("__bottoms").list.get(pl.col(GROUP))}
    return Domain.of(wider, {name: term.fill_null(0.0) for name, term in terms.items()})
