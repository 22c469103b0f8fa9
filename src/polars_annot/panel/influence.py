"""Each entity's influence on the coefficients, and what its label is worth."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import polars as pl

from polars_annot.core.arrays import Floats
from polars_annot.core.engine import plan_of
from polars_annot.core.vectors import INFLUENCE, sort_key
from polars_annot.panel.contrast import combine
from polars_annot.panel.counts import TOTAL, refuse_null
from polars_annot.panel.passes import COUNT, ENTITY, UNIT, Sums
from polars_annot.panel.regression import Regression
from polars_annot.panel.side import require_one_row_each

if TYPE_CHECKING:
    from polars_annot.panel.panel import Panel

LOSSES = ("coefficient", "prediction", "regressor")
SCORE = "score"
_SIDE = "__side"


def project(panel: Panel[Any], regression: Regression, values: Floats) -> pl.DataFrame:
    """`V' values` for `values` with one row a unit: `ENTITY`, then `column_0`, `column_1`..."""
    totals = regression.units[TOTAL].to_numpy()
    names = [f"column_{place}" for place in range(values.shape[1])]
    table = regression.units.select(UNIT).hstack(
        [pl.Series(name, column / totals) for name, column in zip(names, values.T, strict=True)]
    )
    # Units that dropped out weigh nothing, but their entities stay in the frame.
    idle = regression.inactive.with_columns(**dict.fromkeys(names, 0.0))
    table = pl.concat([table, idle.select(table.columns)], rechunk=True)
    products = [pl.col(name) * pl.col(COUNT) for name in names]
    found = panel.sums(Sums([pl.col(ENTITY)], products, [table]))
    refuse_null(found[ENTITY], "entity", panel.names.entity)
    return found


def influence_table(
    panel: Panel[Any],
    regression: Regression,
    loss: str,
    contrasts: dict[str, dict[str, float]] | None,
) -> pl.LazyFrame:
    """One row an entity, sorted: its id, `influence`, `score` and the columns of `entities`."""
    found = project(panel, regression, regression.operator)
    parts = {term: pl.col(f"column_{place}") for place, term in enumerate(panel.terms)}
    if contrasts is not None:
        score = pl.sum_horizontal(combine(parts, weights) ** 2 for weights in contrasts.values())
    elif loss == "coefficient":
        score = pl.sum_horizontal(part**2 for part in parts.values())
    else:
        score = _fitted_length(regression, list(parts.values()))
    if loss == "regressor":
        found = found.join(_squared_shares(panel, regression), on=ENTITY, how="left")
        length = pl.col("__length").fill_null(0.0)
        score = pl.when(length - score > 1e-12 * length).then(length - score).otherwise(0.0)

    key = pl.col(ENTITY).cast(panel.entity_dtype)
    plan = plan_of(found).select(key, *parts.values(), score.alias(SCORE))
    vector = pl.struct(part.fill_null(0.0).alias(term) for term, part in parts.items())
    columns = [
        pl.col(ENTITY).alias(panel.names.entity),
        vector.alias(INFLUENCE),
        pl.col(SCORE).fill_null(0.0),
    ]
    if panel.entities is not None:
        entities = panel.entities.collect()
        require_one_row_each(entities, "entities", panel.names.entity)
        # In a struct, the user's columns cannot clash with ours.
        side = entities.lazy().select(
            pl.col(panel.names.entity).cast(panel.entity_dtype).alias(ENTITY),
            pl.struct(pl.all()).alias(_SIDE),
        )
        plan = plan.join(side, on=ENTITY, how="full", coalesce=True)
        others = [name for name in entities.columns if name != panel.names.entity]
        columns += [pl.col(_SIDE).struct.field(name) for name in others]
    return plan_of(plan.sort(sort_key(ENTITY, panel.entity_dtype)).select(columns).collect())


def _fitted_length(regression: Regression, parts: list[pl.Expr]) -> pl.Expr:
    """`h' (X'X + ridge I) h`, as the squared length of `R h`."""
    return pl.sum_horizontal(
        pl.sum_horizontal(part * value for part, value in zip(parts, row, strict=True) if value)
        ** 2
        for row in regression.triangle.tolist()
    )


def _squared_shares(panel: Panel[Any], regression: Regression) -> pl.DataFrame:
    """Each entity's `||v||^2`."""
    shares = panel.shares(regression).lazy()
    return shares.group_by(ENTITY).agg((pl.col(COUNT) ** 2).sum().alias("__length")).collect()
