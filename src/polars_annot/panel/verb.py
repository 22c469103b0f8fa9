"""The `panel` verb: its checks, and the reading of the units."""

from typing import Literal

import polars as pl

from polars_annot.core.arguments import number, one_of
from polars_annot.core.bridge import AnyFrame, Frame, schema_of
from polars_annot.core.columns import Column, Columns, Table, real
from polars_annot.core.engine import plan_of
from polars_annot.core.errors import ArgumentError, DataError
from polars_annot.core.guards import Within, check
from polars_annot.core.terms import INTERCEPT, require_features, terms_of
from polars_annot.core.vectors import INFLUENCE
from polars_annot.panel.counts import TOTAL, Names
from polars_annot.panel.influence import SCORE
from polars_annot.panel.panel import Panel
from polars_annot.panel.passes import run_locally
from polars_annot.panel.regression import feature_matrix, ridge_for
from polars_annot.panel.side import require_key, require_one_row_each
from polars_annot.panel.tasks import ray_runner


def panel(
    frame: Frame,
    *,
    unit: Column,
    entity: Column,
    count: Column | None = None,
    units: AnyFrame | None = None,
    features: Columns = (),
    entities: AnyFrame | None = None,
    total: Column | None = None,
    ridge: float | Literal["auto"] | None = None,
    ray: bool | str = False,
) -> Panel[Frame]:
    """Describe a regression of each unit's share of labelled activity on the unit's features.

    With V the units' shares of each entity and a the entities' labels, the coefficients are
    `(X'X)^-1 X' V a = sum_j h_j a_j`. The influence `h_j` needs no label. Only `units` is read
    at the call; the counts are streamed when a result is needed.

    Args:
        frame: Events, or counts in which a pair may repeat.
        unit: Who acts: a user, a customer.
        entity: What carries the label: a domain, a product.
        count: How much. Without it each row counts once.
        units: One row a unit, with the `unit` column. Without it there is only an intercept.
        features: Columns of `units`. A text column gives a term `name=level` for each level but
            the first in sorted order.
        entities: One row an entity. Its columns (a proxy, a cost) join the influence table, and
            so do its entities without any activity.
        total: A column of `units` to divide the counts by, in place of their sum. Units whose
            total is zero drop out.
        ridge: Added to the diagonal of `X'X`. "auto" adds 1e-8 if the terms are collinear,
            which is otherwise an error.
        ray: Make the passes over the counts as Ray tasks, each on a group of files. True uses
            the Ray that is running or that `RAY_ADDRESS` names, and otherwise starts one on
            this machine; a string is a cluster's address. `frame` must be one scan of files,
            followed only by steps that treat each row alone.

    Examples:
        >>> visits = pl.DataFrame({"user": [1, 1, 2], "site": ["a", "b", "a"]})
        >>> visits.annot.panel(unit="user", entity="site").influence()["score"].round(4).to_list()
        [0.5625, 0.0625]
    """
    table = Table(frame)
    names = Names.of(table, unit, entity, count)
    if names.entity in (INFLUENCE, SCORE):
        raise ArgumentError(f"The influence table has its own {names.entity!r}. Rename `entity`.")
    if isinstance(ridge, str):
        one_of("ridge", ridge, ["auto"])
    elif ridge is not None:
        ridge = number("ridge", ridge, ends="[)")
    if entities is not None:
        require_key(schema_of(entities), "entities", names.entity, table.schema[names.entity])
        Table(entities.lazy()).reserve("influence", [INFLUENCE, SCORE])
    rows, terms = None, {INTERCEPT: pl.lit(1.0)}
    if units is not None:
        require_key(schema_of(units), "units", names.unit, table.schema[names.unit])
        rows, terms = _read_units(plan_of(units).collect(), names.unit, features, total)
        ridge_for(feature_matrix(rows, terms), list(terms), ridge, "the rows of `units`")
    elif total is not None or isinstance(features, pl.Expr) or features:
        raise ArgumentError("`features` and `total` are columns of `units`. Pass that table too.")
    side = None if entities is None else entities.lazy()
    runner = run_locally if ray is False else ray_runner(table.frame, ray)
    return Panel(table.frame.clone(), names, rows, side, ridge, terms, runner)


def _read_units(
    units: pl.DataFrame, unit: str, features: Columns, total: Column | None
) -> tuple[pl.DataFrame, dict[str, pl.Expr]]:
    table = Table(units)
    columns = table.names("features", features)
    require_features(table.schema, columns)
    denominator = table.optional("total", total, numeric=True)
    rows = table.frame
    if rows.is_empty():
        raise DataError("`units` has no rows. Give it one for each unit of the panel.")
    require_one_row_each(rows, "units", unit)
    if denominator is not None:
        check(plan_of(rows), [Within("total", denominator)])
        rows = rows.with_columns(real(denominator).alias(TOTAL))
    return rows, terms_of(plan_of(rows), columns)
