"""Each unit's share of activity on labelled entities."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Unpack

import polars as pl

from polars_annot.core.arrays import Floats, np
from polars_annot.core.bridge import Frame
from polars_annot.core.columns import Columns, Table
from polars_annot.core.errors import ArgumentError
from polars_annot.estimate.cells import Cells
from polars_annot.estimate.domain import Domain
from polars_annot.estimate.exposure import Exposure, entity_column
from polars_annot.estimate.grouping import Grouping
from polars_annot.estimate.proxy import predict
from polars_annot.estimate.request import Options, Request, label_columns
from polars_annot.estimate.result import estimate, figures, tabulate, with_terms
from polars_annot.estimate.sample import Sample
from polars_annot.estimate.total import total, total_limits
from polars_annot.estimate.values import Values
from polars_annot.estimate.variance import Units
from polars_annot.panel.panel import Panel
from polars_annot.panel.passes import UNIT


def estimate_shares(
    frame: Frame, label: Columns, *, panel: Panel[Any], **options: Unpack[Options]
) -> Frame:
    """Estimate each unit's share of activity on entities with the label, `sum(v a)`.

    The result has a row for each unit with a positive total, and nulls for one that uses no
    labelled entity. `design_unit_se` is the design for this target.

    Args:
        frame: A sample drawn from `Panel.influence`, with its labels and all its rows.
        label: A Boolean, numeric or categorical column, or several (soft labels).
        panel: The panel that the sample was drawn from.
        **options: See `Options`. With `by` or `where`, a share counts only that group's entities.

    Examples:
        >>> visits = pl.DataFrame({"user": [1, 1, 2], "site": ["a", "b", "a"]})
        >>> panel = visits.annot.panel(unit="user", entity="site")
        >>> census = panel.influence().annot.design_optimal(2).annot.draw("site", seed=1)
        >>> census.annot.estimate_shares(pl.col("site") == "b", panel=panel)["estimate"].to_list()
        [0.5, 0.0]
    """
    table = Table(frame)
    request = Request.of(table, "estimate_shares", label_columns(table, "label", label), options)
    entity = entity_column(panel, table.schema, request.verb)
    if request.population:
        raise ArgumentError("A unit's own share has no population behind it. Use target='frame'.")
    unit = panel.names.unit

    def compute(sample: Sample) -> pl.DataFrame:
        exposure, values = Exposure.of(sample, panel), Values.of(sample, request.labels)
        exposure.require_every_entity()
        domain, importance = _by_unit(exposure)
        linear = total(domain, values, predict(sample, values, importance), centre=request.tune)
        numbers = figures(linear, total_limits(domain, values), clip=request.tune)
        place = np.arange(exposure.n_places)
        keys = exposure.regression.units.select(pl.col(UNIT).alias(unit))[place // sample.n_groups]
        keys = keys.hstack(sample.groups[place % sample.n_groups]) if request.by else keys
        return tabulate(keys, with_terms(values.names, ["share"]), numbers)

    keys = {unit: panel.events.collect_schema()[UNIT]} | {
        name: table.schema[name] for name in request.by
    }
    return estimate(table, request, compute, reads=[entity], keys=keys)


def _by_unit(exposure: Exposure) -> tuple[Domain, Floats]:
    """The totals in which `h` is a unit's share of the entity, and each row's length of `h`."""
    sample = exposure.sample
    rows = np.arange(sample.rows.height)
    parts = exposure.sampled(rows, Grouping(rows, len(rows)), np.ones((1, len(rows))))
    unit, row, shares = (np.concatenate(part, axis=-1) for part in zip(*parts, strict=True))
    place = unit * sample.n_groups + sample.group[row]
    used = (shares[0] > 0) & (sample.group[row] >= 0)
    cells = Cells(Units.of(sample), row[used], Grouping(place[used], exposure.n_places))

    def frame_sums(values: Sequence[pl.Expr], _: bool) -> Floats:
        return exposure.whole(values)[:, None]

    lengths = np.sqrt(Grouping(row, len(rows)).sum(shares[0] ** 2))
    domain = Domain.checked(cells, shares[:, used], frame_sums, None)
    # What the weighted shares fall short of the whole may lie on entities unlike any drawn.
    assert domain.mass is not None
    short = domain.mass - cells.groups.sum(domain.multipliers * sample.weight[cells.row])
    return replace(domain, beyond=np.where(short > 1e-9, short, 0.0)), lengths
